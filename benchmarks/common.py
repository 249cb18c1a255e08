"""What the benchmarks share: their tables, and the line that says where they ran."""

import os
import platform
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from rkhs_langevin.backends.threads import thread_count

HEADERLESS = {"abalone", "ionosphere", "sonar", "pima", "banknote", "phoneme"}


def public_table(folder, name):
    """Numeric features and the last column of one of the public tables."""
    separator = ";" if name == "winequality_red" else ","
    header = None if name in HEADERLESS else 0
    frame = pd.read_csv(Path(folder) / f"{name}.csv", sep=separator, header=header, na_values="?").dropna()
    return pd.get_dummies(frame.iloc[:, :-1]).to_numpy(float), frame.iloc[:, -1].to_numpy()


def timed(function, *args, **kwargs):
    """The call's result, and its seconds."""
    began = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - began


def seconds_for(function, *args, **kwargs):
    return timed(function, *args, **kwargs)[1]


def best_of_three(function, *args):
    """The least seconds of three calls."""
    return min(seconds_for(function, *args) for _ in range(3))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def processor_name():
    info = Path("/proc/cpuinfo")
    if info.exists():
        for line in info.read_text().splitlines():
            if line.startswith("model name"):
                return line.split(": ")[1]
    return platform.processor()


def print_machine(*packages):
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", *packages))
    print(f"{processor_name()}, {thread_count()} cores; Python {platform.python_version()}, {versions}")
    print(f"OPENBLAS_CORETYPE={os.environ.get('OPENBLAS_CORETYPE', '(unset)')}\n", flush=True)


def cell_text(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"


def print_row(*cells):
    print("| " + " | ".join(map(cell_text, cells)) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
