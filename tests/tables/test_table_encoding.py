import numpy as np
import pandas as pd
import pytest

import rkhs_langevin as rl
from rkhs_langevin.tables.encoding import Encoder


def test_the_encoder_imputes_marks_and_sets_aside():
    count = np.arange(1, 41)
    frame = pd.DataFrame({"id": count, "year": 1900 + count, "same": 7, "name": [f"n{i}" for i in count]})
    frame = frame.assign(size=np.where(count <= 5, np.nan, count), kind=np.resize(["a", "b"], 40))
    encoder = Encoder.fit(frame)
    assert [column.name for column in encoder.columns] == ["year", "size", "kind"]
    assert len(encoder.notes) == 4
    fresh = pd.DataFrame({"kind": ["b", "new"], "size": [np.nan, 2], "year": [1, 2]})
    np.testing.assert_array_equal(encoder.transform(fresh), [[1, 23, 1, 0, 1], [2, 2, 0, 0, 0]])
    with pytest.raises(rl.InputError, match="lacks the column 'size'"):
        encoder.transform(fresh.drop(columns="size"))
