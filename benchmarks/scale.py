"""Fit time, memory and error of LangevinRegressor as tables grow, each fit in a process of its own."""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from common import print_header, print_machine, print_row, timed

import rkhs_langevin as rl

CASES = [(500, 10), (10_000, 10), (50_000, 30), (1_000_000, 10)]


def table(rows, columns, seed):
    """Friedman's first function. A third of the columns beyond ten are categories, and some values are missing."""
    rng = np.random.default_rng(seed)
    z = rng.random((rows, columns))
    truth = 10 * np.sin(np.pi * z[:, 0] * z[:, 1]) + 20 * (z[:, 2] - 0.5) ** 2 + 10 * z[:, 3] + 5 * z[:, 4]
    frame = pd.DataFrame(z).add_prefix("z")
    for name in frame.columns[10::3]:
        frame[name] = np.array(list("abcd"))[(4 * frame[name]).astype(int)]
    if columns > 10:
        truth += 3 * (frame["z10"] == "a") * z[:, 5]
        frame["z11"] = frame["z11"].mask(rng.random(rows) < 0.05)
    return frame, truth + rng.standard_normal(rows), truth


def measure(rows, columns, peer=False):
    from tables import gaussian_process

    rl.LangevinRegressor().fit(*table(50, 5, 0)[:2])  # compiles
    (frame, y, _), (fresh, _, truth) = table(rows, columns, 0), table(5000, columns, 1)
    model, seconds = timed((gaussian_process(columns) if peer else rl.LangevinRegressor(random_state=0)).fit, frame, y)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return seconds, gigabytes, float(np.sqrt(np.mean((model.predict(fresh) - truth) ** 2)))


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
                print_row(
                    rows,
                    columns,
                    *pool.submit(measure, rows, columns).result(),
                    pool.submit(measure, rows // 10, columns).result()[2],
                )
        for name, peer in {"ours": False, "scikit-learn's GP": True}.items() if arguments.peer_rows else ():
            print_row(
                f"{arguments.peer_rows}, {name}", 10, *pool.submit(measure, arguments.peer_rows, 10, peer).result(), ""
            )


if __name__ == "__main__":
    main()
