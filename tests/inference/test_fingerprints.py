"""A checkpoint serves a user's program again exactly when nothing that the program depends on has changed."""

import json
import sys
import warnings
from types import ModuleType

import numpy as np
import pytest
from helpers import draws_of, python

import rkhs_langevin as rl
from rkhs_langevin.errors import ignoring_verdicts

# Each program reads S. In `quadratic` it has no effect near the origin, so a change shows only once chains travel.
PRELUDE = """
import collections, dataclasses, functools, itertools, pathlib, sys, threading, time, types
import numpy as np
import rkhs_langevin as rl

def quadratic(x, s):
    far = np.maximum(x - 4, 0)
    return ((x - 9) ** 2 + s * far**2).sum(1) / 2, x - 9 + s * far

def step(x, gradient, noise, eta, d, shift=0.0):
    return x - eta * (gradient(x) + d * x - shift) + noise

def far_loss(scale):
    class Far(rl.losses.Loss):
        value = staticmethod(lambda u, y: ((u - y) ** 2 + scale() * np.maximum(u - 4, 0) ** 2) / 2)
        slope = staticmethod(lambda u, y: u - y + scale() * np.maximum(u - 4, 0))
    return Far()

model = rl.Objective(lambda x: quadratic(x, 0))
scheme = "explicit"
"""
VISIBLE = {
    "partial scheme": "scheme = functools.partial(step, shift=S)",
    "closure scheme": "scheme = (lambda s: lambda *arguments: step(*arguments, s))(S)",
    "default": "model = rl.Objective(lambda x, s=S: quadratic(x, s))",
    "keyword default": "model = rl.Objective(lambda x, *, s=S: quadratic(x, s))",
    "global of a helper": "def helper(x): return quadratic(x, S)\nmodel = rl.Objective(lambda x: helper(x))",
    "helper's code": "exec(f'def helper(x): return quadratic(x, {S})')\nmodel = rl.Objective(lambda x: helper(x))",
    "module": """
mine = types.ModuleType("mine")
mine.s = S
mine.unused = time.time()
model = rl.Objective(lambda x: quadratic(x, mine.s))
""",
    "callable instance": """
class Step:
    __slots__ = ["shift"]
    def __call__(self, *arguments): return step(*arguments, self.shift)
scheme = Step()
scheme.shift = S
""",
    "bound method": """
class Energy:
    s = S
    def value_and_grad(self, x): return quadratic(x, self.s)
model = Energy()
""",
    "large array": """
table = np.zeros(5000)
table[2500] = S
@dataclasses.dataclass(frozen=True)
class Far(rl.losses.Loss):
    table: np.ndarray
    value = staticmethod(lambda u, y, table: ((u - y) ** 2 + table.sum() * np.maximum(u - 4, 0) ** 2) / 2)
    slope = staticmethod(lambda u, y, table: u - y + table.sum() * np.maximum(u - 4, 0))
model = rl.LinearModel(np.eye(2), [9, 9], Far(table))
""",
    "model subclass": """
class Mine(rl.Model):
    def __init__(self, s): self.s = s
    def value_and_grad(self, x, rows=None): return quadratic(x, self.s)
model = Mine(S)
""",
    "built-in model's subclass": """
class Mine(rl.LinearModel):
    def grad(self, x, rows=None): return quadratic(x, self.s)[1]
model = Mine(np.eye(2), [9, 9])
model.s = S
scheme = step
""",
    "loss of a grid": "model = rl.GridModel(rl.bases.PowerLaw(), 2, np.full(8, 9.0), far_loss(lambda: S))",
    "forward model": """
forward = functools.partial(lambda s, field: field + s * np.maximum(field - 6, 0), S)
adjoint = lambda field, w: w * (1 + forward.args[0] * (field > 6))
model = rl.InverseProblem(forward, [9, 9], 1.0, 0.0, np.eye(2), adjoint=adjoint).model
""",
    "libraries' objects": """
import pandas, scipy.interpolate, scipy.sparse, scipy.stats
line = scipy.interpolate.CubicSpline([0, 1], [S, S])
others = scipy.stats.norm(1), pandas.DataFrame({"a": ["x"], "b": 1}), scipy.sparse.eye_array(2), threading.Lock()
words = {"one", "two", "three", ("four", 5)}
model = rl.Objective(lambda x: quadratic(x, line(0.5) * len(others) / len(words)))
""",
    "pool of threads": """
from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
model = rl.Objective(lambda x: pool.submit(quadratic, x, S).result())
""",
    "counter beside a setting": """
state = {"calls": 0, "s": S}
def energy(x):
    state["calls"] += 1
    return quadratic(x, state["s"])
model = rl.Objective(energy)
""",
    "caches and a history": """
seen, times, ticks = {}, [], itertools.count()
@functools.cache
def strength(): return S
def energy(x):
    times.append(time.time())
    next(ticks)
    return seen.setdefault(x.tobytes(), quadratic(x, strength()))
model = rl.Objective(energy)
""",
    "scheme that counts": """
calls = 0
def scheme(*arguments):
    global calls
    calls += 1
    return step(*arguments, S)
""",
}
READ = "pathlib.Path('s.txt').write_text(str(S))\nread = lambda: float(pathlib.Path('s.txt').read_text())\n"
HIDDEN = {
    "objective reads a file": READ + "model = rl.Objective(lambda x: quadratic(x, read()))",
    "scheme reads a file": READ + "scheme = lambda *arguments: step(*arguments, read())",
    "gradient reads a file": READ
    + """
class Mine(rl.Model):
    def value_and_grad(self, x, rows=None): return quadratic(x, 0)
    def grad(self, x, rows=None): return quadratic(x, read())[1]
model = Mine()
""",
    "loss reads a file": READ + "model = rl.LinearModel(np.eye(2), [9, 9], far_loss(read))",
}
PROGRAMS = VISIBLE | HIDDEN


def load(program, s=1.0):
    module = sys.modules["program"] = ModuleType("program")
    module.S = s
    exec(compile(PRELUDE + program, "<program>", "exec"), vars(module))
    return module


def sample(program, folder, draws=20, **options):
    problem = rl.Problem(program.model, [1.0, 1.0], lam=0.1)
    settings = {"step_size": 0.1, "chains": 3, "warmup": 30, "draws": draws} | options
    with ignoring_verdicts():
        return draws_of(rl.sample(problem, 10.0, scheme=program.scheme, checkpoint=folder, **settings))


def checkpoints(folder):
    return list(folder.glob("**/*.checkpoint"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore:.*is not resumed")
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_change_gives_the_new_result_and_keeps_the_old_checkpoint(name, tmp_path):
    first = sample(load(PROGRAMS[name], 1.0), "saved")
    expected = sample(load(PROGRAMS[name], 2.0), None)
    assert abs(first - expected).max() > 0.01
    np.testing.assert_array_equal(sample(load(PROGRAMS[name], 2.0), "saved"), expected)
    np.testing.assert_array_equal(sample(load(PROGRAMS[name], 1.0), "saved"), first)
    assert len(checkpoints(tmp_path)) == 2


def test_an_unchanged_program_resumes_in_a_new_process_and_in_the_same(tmp_path):
    script = """
import json, sys, test_fingerprints as here
results = {}
for number, (name, text) in enumerate(here.PROGRAMS.items()):
    program = here.load(text)
    for draws in map(int, sys.argv[1:]):
        results[name] = here.sample(program, f"saved/{number}", draws).tolist()
print(json.dumps(results))
"""
    python("-c", script, 5, env={"PYTHONHASHSEED": "1"})
    extended = python("-c", script, 10, 20, env={"PYTHONHASHSEED": "2"})
    assert "not resumed" not in extended.stderr
    assert len(checkpoints(tmp_path)) == len(PROGRAMS)
    for name, draws in json.loads(extended.stdout).items():
        np.testing.assert_array_equal(draws, sample(load(PROGRAMS[name]), None), err_msg=name)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("partial scheme", "'shift' has changed"),
        ("global of a helper", "global helper → global S has changed"),
        ("counter beside a setting", "'s' has changed"),
        ("objective reads a file", "the model no longer gives the values"),
        ("scheme reads a file", "the scheme no longer takes the step"),
    ],
)
def test_a_checkpoint_that_is_passed_over_is_named_with_the_reason(name, message):
    sample(load(PROGRAMS[name], 1.0), "saved")
    with pytest.warns(UserWarning, match=rf"\.checkpoint is not resumed: .*{message}"):
        sample(load(PROGRAMS[name], 2.0), "saved")


@pytest.mark.filterwarnings("ignore:.*is not resumed")
@pytest.mark.parametrize("name", ["global of a helper", "objective reads a file"])
def test_the_exact_sampler_and_the_minimiser_notice_a_change_too(name):
    def results(s, folder):
        problem = rl.Problem(load(PROGRAMS[name], s).model, [1.0, 1.0], lam=0.1)
        run = rl.sample(problem, 10.0, chains=4, warmup=6, draws=4, temper=False, checkpoint=folder)
        best = rl.minimize(problem, chains=4, patience=1, checkpoint=folder)
        return np.concatenate([draws_of(run).ravel(), best.minima["best"]])

    results(1.0, "saved")
    np.testing.assert_array_equal(results(2.0, "saved"), results(2.0, None))


def test_a_torch_objective_is_followed_into_its_tensors_and_modules():
    program = """
import torch
layer = torch.nn.Linear(2, 2, bias=False).double()
layer.weight.data = S * torch.eye(2).double()
model = rl.TorchObjective(lambda x: ((x - 9) ** 2 + layer(torch.relu(x - 4)) ** 2).sum(1) / 2)
"""
    sample(load(program), "saved")
    with warnings.catch_warnings(action="error", category=UserWarning):
        sample(load(program), "saved", draws=30)
    with pytest.warns(UserWarning, match="'weight' has changed"):
        sample(load(program, 2.0), "saved", draws=30)


def test_an_edit_counts_even_where_the_chains_have_not_yet_been():
    program = """
def energy(x):
    global called
    called = True
    return quadratic(np.minimum(x, 100), 0) if called else None
model = rl.Objective(energy)
"""
    sample(load(program), "saved")
    with pytest.warns(UserWarning, match="its code has changed"):
        sample(load(program.replace("100", "200")), "saved")


def test_comments_and_moved_lines_do_not_cost_a_checkpoint(tmp_path):
    sample(load(PROGRAMS["counter beside a setting"]), "saved")
    sample(load(PROGRAMS["counter beside a setting"].replace("(x):", "(x):\n    # a remark\n")), "saved")
    assert len(checkpoints(tmp_path)) == 1


WITH_MEMORY = """
class Averaged:
    last = 0.0
    def __call__(self, x, gradient, noise, eta, d):
        moved = step(x, gradient, (noise + self.last) / 2, eta, d)
        self.last = noise
        return moved
scheme = Averaged()
"""


def test_a_scheme_with_a_memory_is_neither_disturbed_nor_resumed_without_it():
    with_checkpoints = sample(load(WITH_MEMORY), "saved", checkpoint_every=0)
    np.testing.assert_array_equal(with_checkpoints, sample(load(WITH_MEMORY), None))
    with pytest.warns(UserWarning, match="no longer takes the step"):
        extended = sample(load(WITH_MEMORY), "saved", draws=30)
    np.testing.assert_array_equal(extended, sample(load(WITH_MEMORY), None, draws=30))


def test_a_memory_that_cannot_be_tried_on_a_copy_stops_the_run():
    program = WITH_MEMORY + "averaged = scheme\nscheme = lambda *arguments: averaged(*arguments)"
    sample(load(program), "saved")
    with pytest.raises(rl.InputError, match="keeps state between steps"):
        sample(load(program), "saved", draws=30)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_users_scheme_resumes_on_torch_with_batches_and_a_pilot(dtype, on_torch, tmp_path):
    program = "scheme = step\nmodel = rl.LinearModel(np.eye(2).repeat(3, 0), np.arange(6), rl.losses.Poisson())"
    options = {"dtype": dtype, "batch_size": 2, "step_size": None, **on_torch}
    sample(load(program), "saved", **options)
    extended = sample(load(program), "saved", draws=30, **options)
    np.testing.assert_array_equal(extended, sample(load(program), None, draws=30, **options))
    assert len(checkpoints(tmp_path)) == 1
