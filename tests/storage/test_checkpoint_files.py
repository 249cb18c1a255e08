import numpy as np

from rkhs_langevin.storage import checkpoints


def test_sections_come_back_apart_and_numbers_as_numbers(tmp_path):
    path = tmp_path / "run.checkpoint"
    nested = checkpoints.join_sections({"inner": {"x": np.ones(3)}})
    checkpoints.write_checkpoint(path, 7, {"run": {"x": np.eye(2), "step": 0.5}, "running": nested})
    assert checkpoints.verified_progress(path) == 7
    with checkpoints.open_checkpoint(path) as arrays:
        run = checkpoints.with_numbers(checkpoints.section("run", arrays))
        inner = checkpoints.section("inner", checkpoints.section("running", arrays))
    np.testing.assert_equal(run, {"x": np.eye(2), "step": 0.5})
    assert type(run["step"]) is float
    np.testing.assert_equal(inner, {"x": np.ones(3)})
