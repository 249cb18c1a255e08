"""No result depends on what was compiled into the cache before."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cache_users import FEATURES
from helpers import ROOT, python
from numba import types

import rkhs_langevin as rl
from rkhs_langevin.backends.cpu.compiler import compile_kernel

USERS = ROOT / "tests/cache_users.py"


def test_features_are_right_after_other_processes_filled_the_cache(tmp_path):
    for names in (["squared"], ["savage", "nystrom"], ["squared", "nystrom"]):
        python(USERS, *names, env={"NUMBA_CACHE_DIR": str(tmp_path)})


def test_a_second_process_compiles_nothing():
    script = """
import helpers, rkhs_langevin as rl
for model in ("linear", "network", "tensor"):
    rl.sample(helpers.problem_with(model), 5.0, scheme="postprocessed", step_size=0.01, warmup=0, draws=1)
"""
    python("-c", script)
    log = python("-c", script, env={"NUMBA_DEBUG_CACHE": "1"}).stdout
    assert "data loaded" in log
    assert "data saved" not in log


def test_concurrent_processes_share_a_cache_in_any_order(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def run(names):
        python(USERS, *names, env={"NUMBA_CACHE_DIR": str(tmp_path)})

    with ThreadPoolExecutor(2) as pool:
        # The first two each compile a part, so that the last two mix code from several processes.
        list(pool.map(run, [rng.permutation(list(FEATURES))[:count] for count in (3, 3, None, None)]))


def test_functions_from_one_factory_get_symbols_of_their_own(tmp_path):
    script = """
import numpy as np
from rkhs_langevin.backends.cpu import products
print(*products._kernel(np.dtype(float)).inspect_llvm().values())
"""
    code = python("-c", script, env={"NUMBA_CACHE_DIR": str(tmp_path)}).stdout
    symbols = set(
        re.findall(r"_ZN13rkhs_langevin8backends3cpu8products(\w*?tile\w*?)B\dv\d+", code)
    )  # less the counter
    assert len(symbols) == 4


def test_a_closure_that_cannot_be_named_is_refused():
    table = np.ones(3)
    with pytest.raises(TypeError, match="may close over"):
        compile_kernel(lambda: table[0], types.float64())


def test_nothing_compiles_around_the_naming():
    compiles = re.compile(
        r"\b(njit|jit|cfunc|overload\w*|register_jitable|g?u?vectorize)\(|@(numba\.)?(n?jit|register_j)"
    )
    package = Path(rl.__file__).parent
    assert [path.name for path in package.rglob("*.py") if compiles.search(path.read_text("utf-8"))] == ["compiler.py"]


def test_an_edit_is_never_served_from_the_cache_wherever_the_formula_stands(tmp_path):
    ignored = shutil.ignore_patterns("*.nb?")
    package = shutil.copytree(Path(rl.__file__).parent, tmp_path / "rkhs_langevin", ignore=ignored)
    (package / "new/deeper").mkdir(parents=True)
    moved = (package / "likelihoods/losses/sigmoid.py").rename(package / "new/deeper/sigmoid.py")
    edit(package / "likelihoods/losses/__init__.py", "likelihoods.losses.sigmoid", "new.deeper.sigmoid")
    script = """
import numpy as np, rkhs_langevin as rl
model = rl.DiagonalModel([1], [1], rl.losses.Sigmoid())
print(model.compiled_twin() is not None, model.grad(np.zeros((1, 1))))
"""
    assert python("-c", script, cwd=tmp_path).stdout == "True [[-0.25]]\n"
    edit(package / "backends/primitives.py", "/ (1 + small)", "/ (3 + small)")
    assert python("-c", script, cwd=tmp_path).stdout == "True [[-0.1875]]\n"
    edit(moved, "(1 - miss)", "(2.25 - miss)")
    assert python("-c", script, cwd=tmp_path).stdout == "True [[-0.5]]\n"


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
