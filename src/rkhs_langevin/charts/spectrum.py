"""The chart of a spectrum file."""

import numpy as np
import xarray as xr

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import dashed
from rkhs_langevin.charts.thinning import log_spaced


def spectrum_chart(spectrum: xr.DataTree) -> Chart:
    """The eigenvalues, beside the decay that Assumption 1 asks for."""
    eigenvalues = spectrum.dataset["eigenvalues"].values
    k = log_spaced(len(eigenvalues))
    decay = spectrum.attrs["decay_exponent"]
    fitted = f"The fitted decay exponent is {decay:.2f}; " if np.isfinite(decay) else ""
    return Chart(
        name="spectrum",
        title="Spectrum",
        caption=(
            f"Assumption 1 wants the dots to fall at least as steeply as the dashed line. {fitted}"
            f"{spectrum.attrs['truncated_mass']:.2%} of the trace lies in the modes left out."
        ),
        x_label="k + 1",
        y_label="eigenvalue",
        series=[
            Series("μₖ", k + 1, eigenvalues[k], style="dots"),
            dashed("μ₀/(k + 1)²", k + 1, eigenvalues[0] / (k + 1) ** 2),
        ],
        log="xy",
    )
