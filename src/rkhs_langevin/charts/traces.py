"""Charts of L along an experiment's chains. `measures` holds the measure file of each run, by the run's name."""

import xarray as xr

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import dashed
from rkhs_langevin.charts.thinning import evenly_spaced

TRACED_CHAINS = 2  # enough to compare; more would hide each other


def trace_charts(measures: dict[str, xr.DataTree]) -> list[Chart]:
    """The way from the start, for the runs that recorded it, and then the first run's draws."""
    name, first = next(iter(measures.items()))
    traces = {label: measure["trace"].to_dataset() for label, measure in measures.items()}
    # The first point has cost nothing, so it has no place on a logarithmic axis.
    approaches = {label: trace["approach"][1:] for label, trace in traces.items() if "approach" in trace}
    charts = []
    if approaches:
        charts.append(_progress_chart(approaches, first["expectations"].to_dataset()))
    charts.append(_loss_chart(name, traces[name]))
    return charts


def _progress_chart(approaches: dict[str, xr.DataArray], expectations: xr.Dataset) -> Chart:
    series = [Series(name, loss["gradients"], loss) for name, loss in approaches.items()]
    if "pi" in expectations:
        left = min(loss["gradients"].values.min() for loss in approaches.values())
        right = max(loss["gradients"].values.max() for loss in approaches.values())
        level = expectations["pi"].values[0]
        series.append(dashed("E[L] under π", [left, right], [level, level]))
    positive = all(loss.min() > 0 for loss in approaches.values())
    return Chart(
        name="cost",
        title="Progress per gradient",
        caption=(
            "Mean L over the chains, from the start. The curve furthest left is cheapest; a gap left at the "
            "end is bias."
        ),
        x_label="gradients of single rows, for one chain",
        y_label="L",
        series=series,
        log="xy" if positive else "x",
    )


def _loss_chart(name: str, trace: xr.Dataset) -> Chart:
    loss = trace["loss"].values[:TRACED_CHAINS]
    draws = evenly_spaced(loss.shape[1])
    return Chart(
        name="loss_trace",
        title="Loss trace",
        caption=f"L at the draws of {name}. Chains that have mixed wander over the same level, with no trend.",
        x_label="draw",
        y_label="L",
        series=[Series(f"chain {chain}", draws, values[draws]) for chain, values in enumerate(loss)],
    )
