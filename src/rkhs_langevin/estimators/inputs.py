"""From a user's array or DataFrame to scaled features, in a fit and after it."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from typing_extensions import override

from rkhs_langevin.errors import InputError
from rkhs_langevin.estimators.scaling import Scaler
from rkhs_langevin.inference.propagation.rows import TrainingRows, distinct_rows
from rkhs_langevin.limits import require_memory
from rkhs_langevin.tables.encoding import Encoder
from rkhs_langevin.tables.reading import Reading

TableLike: TypeAlias = ArrayLike | pd.DataFrame
BYTES_PER_FEATURE = 40.0  # for each row: room for five copies in float64, as it is encoded, merged and scaled


class EncodedInputs(NamedTuple):
    """Rows as the latent functions take them, with a stand-in for each unknown value."""

    features: np.ndarray  # (rows, features), scaled
    gaps: np.ndarray  # (rows, columns): where a value is unknown

    def take(self, rows: slice | np.ndarray) -> "EncodedInputs":
        """Some of the rows."""
        return EncodedInputs(self.features[rows], self.gaps[rows])


class TrainingSet(NamedTuple):
    """The distinct rows of positive weight, encoded and scaled."""

    rows: TrainingRows
    gaps: np.ndarray  # (distinct rows, columns)
    positions: np.ndarray  # where each given row of positive weight is among them


class TableEstimator(BaseEstimator):
    """An estimator that takes arrays and DataFrames, with categories, dates and missing values."""

    column_names_: list[str]
    by_name_: bool  # whether a DataFrame's columns are matched by name, or by position
    reading_: Reading  # of the training table, if it came from a file
    encoder_: Encoder
    scaler_: Scaler

    @override
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit_columns(self, X: TableLike) -> pd.DataFrame:
        """Note the training columns, and return them under names of text. Those of an array are x0, x1 and so on."""
        self.by_name_ = isinstance(X, pd.DataFrame)
        if isinstance(X, pd.DataFrame):
            frame = _with_text_names(X)
            if frame.empty:
                raise InputError(f"X is empty: its shape is {frame.shape}")
            self.n_features_in_ = frame.shape[1]
            if all(isinstance(name, str) for name in X.columns):  # scikit-learn's rule
                self.feature_names_in_ = np.array(X.columns, object)
        else:
            frame = self._array_frame(X, reset=True).add_prefix("x")
        self.column_names_ = list(frame.columns)
        return frame

    def _fit_encoding(self, frame: pd.DataFrame, y: np.ndarray, weights: np.ndarray, seed: int) -> TrainingSet:
        """Fit the encoder and the scaler to the rows of positive weight, and apply them."""
        used = weights > 0
        if not used.all():
            frame = frame[used]
        self.encoder_ = Encoder.fit(frame, find_ids=hasattr(self, "feature_names_in_"))
        self.reading_ = Reading()
        size = BYTES_PER_FEATURE * len(frame) * len(self.encoder_.owners)
        require_memory(size, "the encoded table", "use fewer rows or columns")
        features, gaps = self.encoder_.encode(frame)
        rows, positions = distinct_rows(features, y[used], weights[used], seed)
        distinct_gaps = np.zeros((len(rows.y), gaps.shape[1]), bool)
        distinct_gaps[positions] = gaps
        self.scaler_ = Scaler.fit(rows.inputs, self.encoder_.indicators)
        scaled = rows._replace(inputs=self.scaler_.transform(rows.inputs))
        return TrainingSet(scaled, distinct_gaps, positions)

    def _new_inputs(self, X: TableLike) -> EncodedInputs:
        check_is_fitted(self)
        return self._encoded(self._under_training_names(X))

    def _encoded(self, frame: pd.DataFrame) -> EncodedInputs:
        features, gaps = self.encoder_.encode(frame, self.reading_.missing)
        return EncodedInputs(self.scaler_.transform(features), gaps)

    def _under_training_names(self, X: TableLike) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            return self._array_frame(X, reset=False).set_axis(self.column_names_, axis=1)
        if self.by_name_:
            return _with_text_names(X)
        return validate_data(self, X, reset=False, skip_check_array=True).set_axis(self.column_names_, axis=1)

    def _array_frame(self, X: TableLike, reset: bool) -> pd.DataFrame:
        return pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"))


def _with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index([str(name) for name in frame.columns])
    if not names.is_unique:
        raise InputError(f"two columns are named {names[names.duplicated()][0]!r}: rename one")
    return frame.set_axis(names, axis=1)
