"""The estimators with default settings on public tables: accuracy, coverage, outliers and wrong labels."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import geometric_mean, print_header, print_machine, print_row, public_table, timed
from sklearn import gaussian_process as gp
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import rkhs_langevin as rl

# The best published RMSE and test log-likelihood that we found: Li and Gal 2017, appendix D, and Han et al. 2022.
PUBLISHED = {
    "concrete": (4.12, -2.72),
    "energy": (0.48, -0.74),
    "power_plant": (3.73, -2.70),
    "winequality_red": (0.62, -0.87),
    "yacht": (0.56, -0.61),
}
CLASSIFICATION = ["breast_cancer", "ionosphere", "sonar", "pima", "banknote", "heart_cleveland", "phoneme"]
PEER_ROWS = 1500  # scikit-learn's Gaussian processes are cubic, so they get at most this many rows


def splits(folder, name, count):
    z, y = public_table(folder, name)
    listed = pd.read_csv(Path(folder) / "uci_test_splits.csv").query("dataset == @name")
    for split in range(count):
        test = np.isin(np.arange(len(y)), listed["test_row"][listed["split"] == split])
        yield z[~test], y[~test].astype(float), z[test], y[test].astype(float)


def covered(model, z, y):
    low, high = model.predict_interval(z, 0.9)
    return (low <= y) & (y <= high)


def accuracy(arguments):
    print_header(
        "table",
        "RMSE",
        "best published",
        "log-likelihood",
        "best published",
        "90% coverage",
        "on new rows only",
        "seconds",
        "converged",
    )
    for name in arguments.only or PUBLISHED:
        scores = []
        is_covered = []
        is_new = []
        for z, y, z_test, y_test in splits(arguments.data, name, arguments.splits or 20):
            model, seconds = timed(rl.LangevinRegressor(random_state=0).fit, z, y)
            density = model.log_predictive_density(z_test, y_test).mean()
            rmse = root_mean_squared_error(y_test, model.predict(z_test))
            scores.append([rmse, density, seconds, model.diagnostics_["converged"]])
            seen = set(map(bytes, z))
            is_covered.extend(covered(model, z_test, y_test))
            is_new.extend(bytes(row) not in seen for row in z_test)
        rmse, density, seconds, converged = np.mean(scores, axis=0)
        published_rmse, published_density = PUBLISHED[name]
        coverage = f"{np.mean(is_covered):.1%}"
        new_coverage = f"{np.mean(np.array(is_covered)[is_new]):.1%}"
        figures = (rmse, published_rmse, density, published_density, coverage, new_coverage)
        print_row(name, *figures, seconds, f"{converged:.0%}")


def gaussian_process(features):
    kernel = gp.kernels.ConstantKernel() * gp.kernels.RBF(np.ones(features)) + gp.kernels.WhiteKernel(0.1)
    return make_pipeline(StandardScaler(), gp.GaussianProcessRegressor(kernel, normalize_y=True))


def outliers(arguments):
    print_header("table", "shift", "RMSE", "÷ rows deleted", "÷ scikit-learn's GP", "90% coverage")
    against_peer = {"either sign": [], "upward": []}
    for name in arguments.only or PUBLISHED:
        results = {shift: [] for shift in against_peer}
        for split, (z, y, z_test, y_test) in enumerate(splits(arguments.data, name, arguments.splits or 3)):
            rng = np.random.default_rng(split)
            bad = rng.permutation(len(y)) < 0.2 * len(y)
            size = rng.uniform(5, 10, len(y)) * y.std()
            deleted = rl.LangevinRegressor(random_state=0).fit(z[~bad], y[~bad])
            signs = {"either sign": rng.choice([-1, 1], len(y)), "upward": 1}
            for shift, sign in signs.items():
                spoiled = np.where(bad, y + sign * size, y)
                peer_rows = rng.permutation(len(y))[:PEER_ROWS]
                model = rl.LangevinRegressor(random_state=0).fit(z, spoiled)
                peer = model
                if not arguments.no_peers:
                    peer = gaussian_process(z.shape[1]).fit(z[peer_rows], spoiled[peer_rows])
                errors = [root_mean_squared_error(y_test, fit.predict(z_test)) for fit in (model, deleted, peer)]
                results[shift].append([*errors, covered(model, z_test, y_test).mean()])
        for shift, rows in results.items():
            mine, oracle, peer, coverage = np.mean(rows, axis=0)
            against_peer[shift].append(mine / peer)
            print_row(name, shift, mine, mine / oracle, mine / peer, f"{coverage:.1%}")
    for shift, ratios in against_peer.items():
        print(f"\n{shift}: {geometric_mean(ratios):.2f} of the GP's RMSE, in geometric mean")


def classification_table(folder, name):
    if name == "breast_cancer":
        return load_breast_cancer(return_X_y=True)
    z, y = public_table(folder, name)
    is_positive = y > 0 if name == "heart_cleveland" else y == y[0]
    return z, is_positive.astype(int)


def tuned_svc(features):
    grid = {"C": [0.1, 1, 10, 100], "gamma": np.array([0.03, 0.2, 1, 5, 25]) / features}
    return make_pipeline(StandardScaler(), GridSearchCV(SVC(), grid))


def gaussian_process_classifier(features):
    kernel = gp.kernels.ConstantKernel() * gp.kernels.RBF(np.full(features, np.sqrt(features)))
    return make_pipeline(StandardScaler(), gp.GaussianProcessClassifier(kernel))


def fold_scores(z, y, train, test, flipped_share, rng, no_peers):
    """Our error, the SVC's, our log-loss, the GP classifier's, and our seconds."""
    flipped = rng.permutation(len(train)) < flipped_share * len(train)
    given = y[train] ^ flipped
    peer_rows = rng.permutation(len(train))[:PEER_ROWS]
    model, seconds = timed(rl.LangevinClassifier(random_state=0).fit, z[train], given)
    svc = process = model
    if not no_peers:
        svc = tuned_svc(z.shape[1]).fit(z[train], given)
        process = gaussian_process_classifier(z.shape[1]).fit(z[train][peer_rows], given[peer_rows])
    errors = [1 - fit.score(z[test], y[test]) for fit in (model, svc)]
    log_losses = [log_loss(y[test], fit.predict_proba(z[test]).clip(0, 1)) for fit in (model, process)]
    return [*errors, *log_losses, seconds]


def labels(arguments):
    print_header("table", "flipped", "error", "SVC's error", "log-loss", "GP classifier's log-loss", "seconds")
    for share in (0.0, 0.2):
        means = []
        for name in arguments.only or CLASSIFICATION:
            z, y = classification_table(arguments.data, name)
            folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(z, y))
            default_splits = 5 if len(y) < 2000 else 2
            scores = []
            for fold, (train, test) in enumerate(folds[: arguments.splits or default_splits]):
                rng = np.random.default_rng(fold)
                scores.append(fold_scores(z, y, train, test, share, rng, no_peers=arguments.no_peers))
            means.append(np.mean(scores, axis=0))
            print_row(name, f"{share:.0%}", *means[-1])
        print_row("**mean**", f"{share:.0%}", *np.mean(means, axis=0))


def main():
    parts = {"accuracy": accuracy, "outliers": outliers, "labels": labels}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public tables")
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--only", nargs="*", help="names of tables")
    parser.add_argument("--splits", type=int)
    parser.add_argument("--no-peers", action="store_true", help="for a quick look; the peers' columns then repeat ours")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", rl.ConvergenceWarning)
    print_machine("scikit-learn")
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
