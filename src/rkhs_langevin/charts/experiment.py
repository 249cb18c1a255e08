"""The charts of an experiment's page. Each takes the runs of one problem, by name."""

from typing import Any

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series

Runs = dict[str, Any]  # each run's measure file
MOST_POINTS = 400


def _few(count: int, geometric: bool = False) -> np.ndarray:
    spaced = (
        np.geomspace(1, count, MOST_POINTS) - 1
        if geometric and count > MOST_POINTS
        else np.linspace(0, count - 1, MOST_POINTS)
    )
    return np.unique(spaced.round().astype(int))


def spectrum_chart(spectrum: Any) -> Chart:
    values = spectrum["eigenvalues"].values
    k, decay = _few(len(values), geometric=True), spectrum.attrs["decay_exponent"]
    series = [
        Series("μₖ", k + 1, values[k], "dots"),
        Series("μ₀/(k + 1)²", k + 1, values[0] / (k + 1) ** 2, "dashed", colour=-1),
    ]
    fitted = f"The fitted decay exponent is {decay:.2f}; " if np.isfinite(decay) else ""
    caption = (
        f"Assumption 1 wants the dots to fall at least as steeply as the dashed line. {fitted}"
        f"{spectrum.attrs['truncated_mass']:.2%} of the trace lies in the modes left out."
    )
    return Chart("spectrum", "Spectrum", caption, "k + 1", "eigenvalue", series, "xy")


def fit_charts(dataset: Any, runs: Runs) -> list[Chart]:
    name, first = next(iter(runs.items()))
    classes = dataset.attrs["task"] == "classification"
    if "curve" in first:
        return [_curve_chart(dataset, runs, classes)]
    if "test" not in first:
        return []
    test = first["test"].to_dataset().isel(row=_few(first["test"].sizes["row"])).sortby("mean")
    y, mean, low, high = (test[key].values for key in ("y", "mean", "low", "high"))
    if classes:
        rank = np.arange(len(y))
        series = [
            Series(f"true label {label:+d}", rank[rows], mean[rows], "dots", low[rows], high[rows])
            for label in (1, -1)
            for rows in [y == label]
        ]
        caption = (
            f"Each test row's score under {name}, with its 90% band. The colours should part, and errors should "
            "have long bars."
        )
        return [Chart("fit", "Held-out predictions", caption, "test rows, by score", "score for +1", series)]
    series = [
        Series("prediction", y, mean, "dots", low, high),
        Series("exact", [y.min(), y.max()], [y.min(), y.max()], "dashed", colour=-1),
    ]
    caption = (
        f"Test rows under {name}. They should lie along the diagonal; the bars are 90% bands of the function, "
        "without the noise."
    )
    return [Chart("fit", "Held-out predictions", caption, "observed", "predicted", series)]


def _curve_chart(dataset: Any, runs: Runs, classes: bool) -> Chart:
    train = dataset.to_dataset().isel(row=~dataset["test"].values)
    train = train.isel(row=_few(train.sizes["row"]))
    z, corrupted = ((train["inputs"] * train["width"] + train["centre"]).values[:, 0], train["corrupted"].values)
    y = (
        (train["y"].values + 1) / 2
        if classes
        else train["y"].values * dataset.attrs["y_width"] + dataset.attrs["y_centre"]
    )
    series = [Series("training rows", z[~corrupted], y[~corrupted], "dots", colour=-1)]
    series += [Series("corrupted rows", z[corrupted], y[corrupted], "crosses", colour=-1)] * bool(corrupted.any())
    for name, run in runs.items():
        curve = run["curve"]
        series.append(Series(name, curve["input"], curve["mean"], "line", curve["low"], curve["high"]))
    if "truth" in curve:
        series.append(Series("truth", curve["input"], curve["truth"], "dashed", colour=6))
    caption = (
        "The predictive mean with the 90% band of the function. It should follow the bulk of the rows, and "
        "widen where they are few."
    )
    return Chart("fit", "Data and fit", caption, "input", "probability of +1" if classes else "target", series)


def trace_charts(runs: Runs) -> list[Chart]:
    name, first = next(iter(runs.items()))
    loss = first["trace"]["loss"].values
    draws = _few(loss.shape[1])
    series = [Series(f"chain {chain}", draws, values[draws]) for chain, values in enumerate(loss[:2])]
    caption = f"L at the draws of {name}. Chains that have mixed wander over the same level, with no trend."
    charts = [Chart("loss_trace", "Loss trace", caption, "draw", "L", series)]
    paths = {name: run["trace"]["approach"][1:] for name, run in runs.items() if "approach" in run["trace"]}
    if paths:
        series = [Series(name, path["gradients"], path) for name, path in paths.items()]
        if "pi" in first["expectations"]:
            ends = [min(s.x.min() for s in series), max(s.x.max() for s in series)]
            series.append(
                Series("E[L] under π", ends, [first["expectations"]["pi"].values[0]] * 2, "dashed", colour=-1)
            )
        caption = (
            "Mean L over the chains, from the start. The curve furthest left is cheapest; a gap left at the "
            "end is bias."
        )
        scales = "xy" if all(path.min() > 0 for path in paths.values()) else "x"
        charts.insert(
            0,
            Chart(
                "cost", "Progress per gradient", caption, "gradients of single rows, for one chain", "L", series, scales
            ),
        )
    return charts


def measure_charts(runs: Runs) -> list[Chart]:
    name, first = next(iter(runs.items()))
    k = _few(first["modes"].sizes["mode"], geometric=True)
    modes = {label: run["modes"].to_dataset().isel(mode=k) for label, run in runs.items()}
    series = [Series(label, k + 1, mode["variance"], "dots") for label, mode in modes.items()]
    ratios = []
    if "pi_variance" in modes[name]:
        exact = modes[name]["pi_variance"]
        series.append(Series("π", k + 1, exact, "dashed", colour=6))
        for colour, (label, mode) in enumerate(modes.items()):
            ratio, error = mode["variance"] / exact, 2 * mode["variance_error"] / exact
            ratios.append(Series(label, k + 1, ratio, "dots", ratio - error, ratio + error, colour))
            if "scheme_variance" in mode:
                ratios.append(
                    Series(f"{label}, exact", k + 1, mode["scheme_variance"] / exact, "dashed", colour=colour)
                )
    caption = (
        "Variances fall with the eigenvalues. The semi-implicit scheme is too narrow in high modes, where "
        "η·λ/μₖ is large."
    )
    charts = [Chart("variances", "Mode variances", caption, "k + 1", "variance", series, "xy")]
    if ratios:
        caption = (
            "A value of 1 is unbiased. Bars are two standard errors of the chains alone; dots should lie on "
            "their scheme's exact law, where one is drawn."
        )
        charts.append(
            Chart(
                "variance_ratios", "Variances against π", caption, "k + 1", "variance ÷ variance under π", ratios, "x"
            )
        )
    series = [
        Series(label, run["marginals"]["centre"][0], run["marginals"]["sampled"][0]) for label, run in runs.items()
    ]
    if "pi" in first["marginals"]:
        series.append(Series("π", first["marginals"]["centre"][0], first["marginals"]["pi"][0], "dashed", colour=6))
    caption = "The density of the first coefficient. A curve wider than π shows the bias of the step or of the batches."
    return [*charts, Chart("marginal", "First marginal", caption, "x₀", "density", series)]


def mixing_chart(runs: Runs) -> Chart:
    sizes = {name: run["modes"]["ess"].dropna("mode") for name, run in runs.items()}
    series = [Series(name, ess["mode"] + 1, np.maximum(ess, 1), "dots") for name, ess in sizes.items()]
    caption = "The lowest dot is the slowest mode, and limits the accuracy of every estimate that depends on it."
    return Chart("ess", "Effective sample size", caption, "k + 1", "bulk ESS", series, "xy" if series[0].x.size else "")
