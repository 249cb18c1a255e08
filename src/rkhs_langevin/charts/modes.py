"""Charts of the invariant measure, mode by mode. `measures` holds the measure file of each run, by the run's name."""

import numpy as np
import xarray as xr

from rkhs_langevin.charts.chart import BLACK, Chart, Series
from rkhs_langevin.charts.series import BAR_ERRORS, dashed
from rkhs_langevin.charts.thinning import log_spaced


def mode_charts(measures: dict[str, xr.DataTree]) -> list[Chart]:
    """Variances, the first marginal and the ESS; each beside π, where that is known."""
    name, first = next(iter(measures.items()))
    k = log_spaced(first["modes"].sizes["mode"])
    modes = {label: measure["modes"].to_dataset().isel(mode=k) for label, measure in measures.items()}
    pi_variance = modes[name].get("pi_variance")
    charts = [_variance_chart(k, modes, pi_variance)]
    if pi_variance is not None:
        charts.append(_ratio_chart(k, modes, pi_variance))
    return [*charts, _marginal_chart(measures), _ess_chart(measures)]


def _variance_chart(k: np.ndarray, modes: dict[str, xr.Dataset], pi_variance: xr.DataArray | None) -> Chart:
    series = [Series(name, k + 1, table["variance"], style="dots") for name, table in modes.items()]
    if pi_variance is not None:
        series.append(dashed("π", k + 1, pi_variance, colour=BLACK))
    return Chart(
        name="variances",
        title="Mode variances",
        caption=(
            "Variances fall with the eigenvalues. The semi-implicit scheme is too narrow in high modes, where "
            "η·λ/μₖ is large."
        ),
        x_label="k + 1",
        y_label="variance",
        series=series,
        log="xy",
    )


def _ratio_chart(k: np.ndarray, modes: dict[str, xr.Dataset], pi_variance: xr.DataArray) -> Chart:
    series = []
    for colour, (name, table) in enumerate(modes.items()):
        ratio = table["variance"] / pi_variance
        error = BAR_ERRORS * table["variance_error"] / pi_variance
        series.append(Series(name, k + 1, ratio, style="dots", low=ratio - error, high=ratio + error, colour=colour))
        if "scheme_variance" in table:
            series.append(dashed(f"{name}, exact", k + 1, table["scheme_variance"] / pi_variance, colour=colour))
    return Chart(
        name="variance_ratios",
        title="Variances against π",
        caption=(
            "A value of 1 is unbiased. Bars are two standard errors of the chains alone; dots should lie on "
            "their scheme's exact law, where one is drawn."
        ),
        x_label="k + 1",
        y_label="variance ÷ variance under π",
        series=series,
        log="x",
    )


def _marginal_chart(measures: dict[str, xr.DataTree]) -> Chart:
    marginals = {name: measure["marginals"].to_dataset().isel(mode=0) for name, measure in measures.items()}
    series = [Series(name, marginal["centre"], marginal["sampled"]) for name, marginal in marginals.items()]
    first = next(iter(marginals.values()))
    if "pi" in first:
        series.append(dashed("π", first["centre"], first["pi"], colour=BLACK))
    return Chart(
        name="marginal",
        title="First marginal",
        caption=(
            "The density of the first coefficient. A curve wider than π shows the bias of the step or of the batches."
        ),
        x_label="x₀",
        y_label="density",
        series=series,
    )


def _ess_chart(measures: dict[str, xr.DataTree]) -> Chart:
    sizes = {name: measure["modes"].to_dataset()["ess"].dropna("mode") for name, measure in measures.items()}
    has_points = next(iter(sizes.values())).size > 0  # an empty axis cannot be logarithmic
    return Chart(
        name="ess",
        title="Effective sample size",
        caption="The lowest dot is the slowest mode, and limits the accuracy of every estimate that depends on it.",
        x_label="k + 1",
        y_label="bulk ESS",
        series=[Series(name, ess["mode"] + 1, np.maximum(ess, 1), style="dots") for name, ess in sizes.items()],
        log="xy" if has_points else "",
    )
