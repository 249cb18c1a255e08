"""Fit time, memory and error of LangevinRegressor as tables grow, each fit in a process of its own."""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import print_header, print_machine, print_row, seconds_for

import rkhs_langevin as rl

CASES = [(500, 10), (10_000, 10), (50_000, 30), (1_000_000, 10)]


class Fit(NamedTuple):
    seconds: float
    gigabytes: float
    rmse: float


def table(rows, columns, seed):
    """Friedman's first function. A third of the columns beyond ten are categories, and some values are missing."""
    rng = np.random.default_rng(seed)
    z = rng.random((rows, columns))
    truth = 10 * np.sin(np.pi * z[:, 0] * z[:, 1]) + 20 * (z[:, 2] - 0.5) ** 2 + 10 * z[:, 3] + 5 * z[:, 4]
    frame = pd.DataFrame(z).add_prefix("z")
    for name in frame.columns[10::3]:
        frame[name] = np.array(list("abcd"))[(4 * frame[name]).astype(int)]
    if columns > 10:
        in_first_category = frame["z10"] == "a"
        truth += 3 * in_first_category * z[:, 5]
        frame["z11"] = frame["z11"].mask(rng.random(rows) < 0.05)
    return frame, truth + rng.standard_normal(rows), truth


def measure(rows, columns, peer=False):
    from tables import gaussian_process

    frame, y, _ = table(50, 5, seed=0)
    rl.LangevinRegressor().fit(frame, y)  # compiles
    frame, y, _ = table(rows, columns, seed=0)
    fresh, _, truth = table(5000, columns, seed=1)
    model = gaussian_process(columns) if peer else rl.LangevinRegressor(random_state=0)
    seconds = seconds_for(model.fit, frame, y)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    rmse = float(np.sqrt(np.mean((model.predict(fresh) - truth) ** 2)))
    return Fit(seconds, gigabytes, rmse)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most-rows", type=int, default=10**6)
    parser.add_argument(
        "--peer-rows", type=int, default=3000, help="a size that scikit-learn's GP can finish; 0 for none"
    )
    arguments = parser.parse_args()
    print_machine("scikit-learn")
    print_header("rows", "columns", "seconds", "peak GB", "RMSE to the truth", "with a tenth of the rows")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for rows, columns in CASES:
            if rows <= arguments.most_rows:
                fit = pool.submit(measure, rows, columns).result()
                with_a_tenth = pool.submit(measure, rows // 10, columns).result()
                print_row(rows, columns, *fit, with_a_tenth.rmse)
        if arguments.peer_rows:
            for name, peer in (("ours", False), ("scikit-learn's GP", True)):
                fit = pool.submit(measure, arguments.peer_rows, 10, peer).result()
                print_row(f"{arguments.peer_rows}, {name}", 10, *fit, "")


if __name__ == "__main__":
    main()
