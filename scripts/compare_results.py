"""Records results on this machine, and compares a later run with them bit for bit.

Run it before and after a change that should alter no result:

    python scripts/compare_results.py record before.npz
    python scripts/compare_results.py compare before.npz --only hmc minimize

It calls only public names, so an earlier version can be recorded through PYTHONPATH. Rounding depends on the
processor, so a recording holds for one machine and is not committed.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import rkhs_langevin as rl

MODELS = ("linear", "network", "tensor", "diagonal", "grid", "objective", "own loss")
WITHOUT_ROWS = ("diagonal", "grid")
DTYPES = ("float64", "float32")
GRADIENTS = {"gld": {}, "sgld": {"batch_size": 7}, "svrg": {"batch_size": 7, "svrg_period": 5}}
LOSSES = "Squared Logistic Probit Poisson PseudoHuber Savage Sigmoid Welsch Tukey StudentT FlippedProbit".split()  # noqa: SIM905
ROWS = 70  # more than a panel holds, and no multiple of one
NOT_RESULTS = ("seconds", "package_version")


class OwnSavage(rl.losses.Savage):
    """A user's subclass, which does not run compiled."""


def problem_with(model, loss=None):
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((ROWS, 6)) / 2
    loss = loss or rl.losses.Savage()
    y = np.sign(rng.standard_normal(ROWS))
    if loss.target == "count":
        y = y + 1
    linear = rl.LinearModel(inputs, y, loss, weights=rng.random(ROWS), offsets=rng.random(ROWS))
    build = {
        "linear": lambda: linear,
        "network": lambda: rl.NetworkModel(inputs[:, :3], y, [1.0, -0.5], loss),
        "tensor": lambda: rl.TensorModel(inputs.reshape(ROWS, 2, 3), y, 1, loss),
        "diagonal": lambda: rl.DiagonalModel(inputs[0], y[:6], loss),
        "grid": lambda: rl.GridModel(rl.bases.BrownianMotion(), 6, y, loss),
        "objective": lambda: rl.Objective(linear.value_and_grad, n_rows=ROWS),
        "own loss": lambda: rl.LinearModel(inputs, y, OwnSavage()),
    }
    return rl.Problem(build[model](), np.arange(1.0, 7) ** -2, 0.3)


def kernel_problem(rows, modes, loss, lam=1e-3):
    inputs = np.random.default_rng(1).random(rows)
    y = np.sin(9 * inputs) + np.random.default_rng(2).standard_t(3, rows) / 3
    spectrum = rl.bases.PowerLaw(2).spectrum(modes)
    return rl.Problem(
        spectrum.model(inputs, np.sign(y) if loss.target == "label" else y, loss), spectrum.eigenvalues, lam
    )


def crank_nicolson(x, gradient, noise, eta, d):
    return ((1 - eta * d / 2) * x - eta * gradient(x) + noise) / (1 + eta * d / 2)


def fixed_step():
    schemes = ("explicit", "semi_implicit", "postprocessed", crank_nicolson)
    for scheme, gradient, model, dtype in itertools.product(schemes, GRADIENTS, MODELS, DTYPES):
        if gradient == "gld" or model not in WITHOUT_ROWS:
            options = {"scheme": scheme, "dtype": dtype, "trace": True, **GRADIENTS[gradient]}
            run = rl.sample(problem_with(model), 40.0, chains=5, warmup=11, draws=6, thin=2, **options)
            yield f"{getattr(scheme, '__name__', scheme)} {gradient} {model} {dtype}", run
    for name, dtype in itertools.product(LOSSES, DTYPES):
        problem = problem_with("linear", getattr(rl.losses, name)())
        yield f"{name} {dtype}", rl.sample(problem, 40.0, scheme="semi_implicit", warmup=9, draws=4, dtype=dtype)
    for chains in (2, 110):
        problem = kernel_problem(700, 150, rl.losses.Logistic())
        yield f"{chains} chains", rl.sample(problem, 700.0, scheme="semi_implicit", chains=chains, warmup=9, draws=4)
    noisy = rl.Objective(lambda x, rng: ((x * x).sum(1) / 2, x + rng.standard_normal(x.shape)), stochastic=True)
    yield "stochastic", rl.sample(rl.Problem(noisy, np.ones(3), 1.0), 1.0, scheme="semi_implicit", warmup=9, draws=4)


def two_modes(x):
    return 8 * (x[:, 0] ** 2 - 1) ** 2, 32 * x * (x**2 - 1) * [1, 0]


def hmc():
    for model, dtype, temper in itertools.product(MODELS, DTYPES, (None, True)):
        run = rl.sample(problem_with(model), 40.0, chains=8, warmup=18, draws=10, thin=2, dtype=dtype, temper=temper)
        yield f"{model} {dtype} temper={temper}", run
    for loss in (rl.losses.Logistic(), rl.losses.StudentT(0.3, 3.0)):
        yield f"to the targets {type(loss).__name__}", rl.sample(kernel_problem(300, 200, loss), 300.0)
    yield "two modes", rl.sample(rl.Problem(rl.Objective(two_modes), [1, 0.25], 0.1), 2.0, draws=20)
    yield "own starts", rl.sample(problem_with("linear"), 40.0, chains=6, init=np.eye(6), draws=5, first_chain=3)
    for dtype in DTYPES:
        problem = kernel_problem(400, 6, rl.losses.Logistic())
        yield f"minibatch {dtype}", rl.sample(problem, 400.0, scheme="preconditioned", batch_size=20, dtype=dtype)
    for temper in (None, False):
        problem = rl.InverseProblem(lambda field: field[:2] ** 3, [1.0, 0.5], 0.1, 0.0, np.eye(3))
        yield f"pCN temper={temper}", rl.sample(problem, draws=5, warmup=6, temper=temper)
    grid = np.linspace(0, 1, 20)
    blur = np.exp(-(((grid[::4, None] - grid) / 0.1) ** 2))
    prior = {"prior_mean": 0.0, "prior_covariance": rl.kernels.Matern(0.3), "grid": grid}
    yield "matrix", rl.sample(rl.InverseProblem(blur, np.ones(5), 0.1, **prior), draws=5)
    problem = rl.InverseProblem(
        lambda f: blur @ np.exp(f), np.ones(5), 0.1, jacobian=lambda f: blur * np.exp(f), **prior
    )
    yield "jacobian", rl.sample(problem, draws=5, warmup=12)


def minimize():
    for model, dtype in itertools.product(MODELS, DTYPES):
        yield f"{model} {dtype}", rl.minimize(problem_with(model), chains=8, patience=2, dtype=dtype).minima
    yield "Welsch", rl.minimize(kernel_problem(300, 32, rl.losses.Welsch(0.2))).minima
    yield "convex", rl.minimize(kernel_problem(300, 150, rl.losses.Logistic())).minima


def on_torch():
    where = {"backend": "torch", "device": "cpu", "compile": False, "chains": 5}
    for model in MODELS:
        batches = {} if model in WITHOUT_ROWS else GRADIENTS["svrg"]
        problem = problem_with(model)
        yield f"steps {model}", rl.sample(problem, 40.0, scheme="postprocessed", warmup=9, draws=4, **batches, **where)
        yield f"hmc {model}", rl.sample(problem, 40.0, warmup=6, draws=4, temper=model == "linear", **where)
    problem = kernel_problem(400, 6, rl.losses.Logistic())
    yield "minibatch", rl.sample(problem, 400.0, scheme="preconditioned", batch_size=20, draws=9, **where)
    yield "minimize", rl.minimize(problem_with("linear"), patience=1, **where).minima


def spectra():
    inputs = np.random.default_rng(0).random((60, 2))
    bases = rl.bases
    families = [
        bases.PowerLaw(),
        bases.BrownianMotion(),
        bases.BrownianBridge(),
        bases.PeriodicMatern(),
        bases.Gaussian(),
    ]
    found = {type(family).__name__: family.spectrum(20, 2) for family in families}
    for nu in (0.5, 1.5, 2.5, 3.0):
        found[f"Matern {nu}"] = rl.nystrom(rl.kernels.Matern([0.3, 1.0], nu), inputs, 20, n_landmarks=40)
    found["RBF"] = rl.nystrom(rl.kernels.RBF(0.3), inputs, 20).rescaled(3.0)
    found["matrix"] = rl.nystrom(rl.kernels.Linear(1.0)(inputs, inputs), inputs, 20)
    for name, spectrum in found.items():
        summary = [spectrum.decay_exponent, spectrum.truncated_mass]
        yield (
            name,
            {"eigenvalues": spectrum.eigenvalues, "features": spectrum.features(inputs, 1.5), "summary": summary},
        )


def table_for(rows):
    rng = np.random.default_rng(rows)
    inputs = pd.DataFrame({"a": rng.random(rows), "b": rng.lognormal(size=rows), "c": rng.choice(list("xyz"), rows)})
    signal = np.sin(5 * inputs["a"]) + (inputs["c"] == "x")
    y = signal + 0.2 * rng.standard_normal(rows) + 6 * (rng.random(rows) < 0.03)
    inputs.loc[rng.random(rows) < 0.1, "a"] = np.nan
    return inputs, y.to_numpy()


def answers_of(model, inputs, y):
    inputs = inputs[:40]
    answers = {
        "scores": model.outlier_scores_,
        "new scores": model.outlier_scores(inputs, y[:40]),
        "relevance": model.relevance_.to_numpy(),
        "functions": model.sample_functions(inputs, 3),
        **model.diagnostics_,
    }
    if isinstance(model, rl.LangevinClassifier):
        return answers | {"probabilities": model.predict_proba(inputs)}
    return answers | {
        "mean": model.predict(inputs),
        "sd": model.predict(inputs, return_std=True)[1],
        "interval": model.predict_interval(inputs),
        "density": model.log_predictive_density(inputs, y[:40]),
    }


def estimators():
    inputs, y = table_for(150)
    for loss in ("robust", "squared", "welsch", "tukey", "poisson"):
        target = np.round(np.exp(y.clip(max=3))) if loss == "poisson" else y
        yield loss, answers_of(rl.LangevinRegressor(loss, random_state=0).fit(inputs, target), inputs, target)
    for loss in ("robust", "logistic", "savage", "sigmoid"):
        yield (
            f"labels {loss}",
            answers_of(rl.LangevinClassifier(loss, random_state=0).fit(inputs, y > 0.5), inputs, y > 0.5),
        )
    classes = np.digitize(y, [0, 1])
    weights = np.arange(len(y)) % 3
    yield "classes", answers_of(rl.LangevinClassifier(random_state=0).fit(inputs, classes, weights), inputs, classes)
    inputs, y = table_for(4500)  # enough for the search to use blocks, and for the sampler to see only some rows
    yield "large", answers_of(rl.LangevinRegressor(n_modes=40, random_state=0).fit(inputs, y), inputs, y)


def workflow():
    """Every file that a new project's default config makes, the studies included."""
    with tempfile.TemporaryDirectory() as folder:
        create = "import sys; from rkhs_langevin.cli import main; main(['init', sys.argv[1]])"
        subprocess.run([sys.executable, "-c", create, folder], check=True, capture_output=True)
        subprocess.run([sys.executable, "-m", "snakemake", "--cores", "2"], cwd=folder, check=True, capture_output=True)
        for path in sorted(Path(folder).glob("data/derived/**/*.nc")):
            yield str(path.relative_to(folder)), rl.load(path)
        yield "claims", {"text": (Path(folder) / "reports/claims.csv").read_text("utf-8")}


GROUPS = {group.__name__: group for group in (fixed_step, hmc, minimize, on_torch, spectra, estimators, workflow)}


def leaves(name, value):
    """Every array, number and text within a result, by its path."""
    if hasattr(value, "variables"):
        value = {**value.variables, **value.attrs, **getattr(value, "children", {})}
    if isinstance(value, str) and value.startswith('{"'):
        value = json.loads(value)
    if not isinstance(value, dict):
        array = np.asarray(value) if not isinstance(value, list) else np.array(json.dumps(value, default=float))
        yield name, array.astype(str) if array.dtype == object else array
        return
    for key, item in value.items():
        if key not in NOT_RESULTS:
            yield from leaves(f"{name} / {key}", item)


def results_of(groups):
    results = {}
    for group in groups:
        for name, result in GROUPS[group]():
            results.update(leaves(f"{group} / {name}", result))
    return results


def difference(old, new):
    """How two values differ, or None."""
    if old.shape != new.shape:
        return f"shape {old.shape} became {new.shape}"
    if old.dtype.kind != "f" or new.dtype.kind != "f":
        return None if np.array_equal(old, new) else f"{str(old)[:200]} became {str(new)[:200]}"
    if old.dtype == new.dtype and np.array_equal(old, new, equal_nan=True):
        return None
    return f"differs by {np.nanmax(np.abs(new - old)) / np.nanmax(np.abs(old)):.1e} of its size"


def compare(recorded, results):
    """Prints what changed or is gone, and returns how many such values there are."""
    findings = {
        name: difference(old, results[name]) if name in results else "is gone" for name, old in recorded.items()
    }
    changed = {name: finding for name, finding in findings.items() if finding}
    for name, finding in changed.items():
        print(f"{name}: {finding}")
    added = sorted({name.rpartition(" / ")[2] for name in results.keys() - recorded.keys()})
    print(f"{len(recorded) - len(changed):,} of {len(recorded):,} recorded values are equal. New: {added}")
    return len(changed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", rl.ConvergenceWarning)
    results = results_of(arguments.only)
    if arguments.action == "record":
        np.savez(arguments.file, **results)
        print(f"Recorded {len(results):,} values of {Path(rl.__file__).parent}.")
        return 0
    with np.load(arguments.file) as archive:
        recorded = {name: archive[name] for name in archive if name.partition(" / ")[0] in arguments.only}
    return int(compare(recorded, results) > 0)


if __name__ == "__main__":
    sys.exit(main())
