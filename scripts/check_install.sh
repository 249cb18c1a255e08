#!/usr/bin/env bash
# Installs the package in a new environment without torch, and uses it outside the checkout.
# Numba is the oldest that pyproject.toml allows, which is the one that installs beside PyMC.
# It takes mypy from the checkout's .venv, so run `make lint` first.
# Usage: scripts/check_install.sh [wheel | git]; set PYTHON to choose the interpreter.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv env
source env/bin/activate
if [ "${1:-wheel}" = git ]; then
  package="git+file://$checkout"
else
  pip wheel --quiet --no-deps --wheel-dir wheel "$checkout"
  package=$(echo wheel/*.whl)
fi
floor=$(sed -n 's/.*"numba>=\(.*\)",/\1/p' "$checkout/pyproject.toml")
grep -vE '^(numba|llvmlite)==' "$checkout/constraints.txt" >constraints.txt
pip install --quiet --constraint constraints.txt "$package" "numba==$floor" pytest pytest-xdist hypothesis
python -c "import importlib.util, sys; sys.exit(bool(importlib.util.find_spec('torch')))"
pytest --quiet -n 2 "$checkout"/tests/backends/test_{noise,compiled_cache}.py

"$checkout/.venv/bin/mypy" --python-executable env/bin/python -c "import rkhs_langevin as rl; reveal_type(rl.sample)" |
  grep "def (problem: .*Problem, .*checkpoint_every: float =) -> .*DataTree"

rkhs-langevin init project
cd project
time snakemake --cores 2 >workflow.log 2>&1 || { tail -n 50 workflow.log; exit 1; }
test -s reports/index.html
if grep "NOT CONVERGED" workflow.log; then exit 1; fi
snakemake --cores 2 2>&1 | grep "Nothing to be done"

rkhs-langevin fit "$checkout/tests/formats/1/table.csv" --target y -o model.nc
rkhs-langevin predict model.nc "$checkout/tests/formats/1/table.csv" -o predictions.csv
echo "The installed package works under $(python --version)."
