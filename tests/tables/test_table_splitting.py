import numpy as np
import pandas as pd

from rkhs_langevin.tables import splitting


def test_splits_keep_classes_groups_and_times_whole():
    rng = np.random.default_rng(0)
    groups = pd.Series(np.arange(100) // 10)
    classes = np.array([0] * 79 + [1] * 20 + [2])
    assert list(np.bincount(classes[splitting.at_random(100, 0.25, rng, classes)])) == [20, 5]
    held = splitting.by_group(groups, 0.2, rng)
    assert held.sum() == 20
    assert not set(groups[held]) & set(groups[~held])
    assert set(groups[splitting.by_time(groups, 0.2)]) == {8, 9}
