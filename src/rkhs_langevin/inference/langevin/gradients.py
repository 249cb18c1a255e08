"""The three gradient estimators: full (GLD), minibatch (SGLD) and variance-reduced (SVRG-LD)."""

from dataclasses import dataclass
from typing import Self

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import formula
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_STEPS
from rkhs_langevin.models.base import Model
from rkhs_langevin.validation import whole


@formula
def variance_reduced(batch_here: Array, batch_at_anchor: Array, full_at_anchor: Array) -> Array:
    """SVRG-LD's gradient."""
    return batch_here - batch_at_anchor + full_at_anchor


@dataclass(frozen=True)
class GradientEstimator:
    """With neither field it is GLD; with the first, SGLD; with both, SVRG-LD."""

    batch_size: int | None = None
    svrg_period: int | None = None

    @classmethod
    def checked(cls, model: Model, batch_size: int | None, svrg_period: int | None) -> Self:
        """The estimator, if `model` can give it."""
        if batch_size is None:
            if svrg_period is not None:
                raise InputError("svrg_period needs a batch_size")
            return cls()
        if not model.n_rows:
            raise InputError("batch_size needs a model with rows to draw from")
        batch_size = whole(f"batch_size, with {model.n_rows:,} rows,", batch_size, 1, model.n_rows)
        return cls(batch_size, None if svrg_period is None else whole("svrg_period", svrg_period, 1, MAX_STEPS))

    @property
    def name(self) -> str:
        """As the papers call it."""
        if self.svrg_period:
            return "SVRG-LD"
        return "SGLD" if self.batch_size else "GLD"

    def estimate(self, model: Model, x: Array, rows: Array | None, anchor: Array, anchor_gradient: Array) -> Array:
        """The estimate of ∇L at `x`, from each chain's `rows`."""
        if self.svrg_period:
            return variance_reduced(model.grad(x, rows), model.grad(anchor, rows), anchor_gradient)
        return model.grad(x, rows)

    def evaluations(self, steps: int, n_rows: int) -> int:
        """Gradients of single rows that one chain has used after `steps` steps."""
        if self.batch_size and self.svrg_period:
            anchors = -(-steps // self.svrg_period)  # rounded up
            return 2 * self.batch_size * steps + n_rows * anchors
        return steps * (self.batch_size or max(n_rows, 1))
