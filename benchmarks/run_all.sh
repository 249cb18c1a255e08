#!/usr/bin/env bash
# Every benchmark, as Markdown tables. Usage: benchmarks/run_all.sh FOLDER_OF_PUBLIC_TABLES
set -euo pipefail
data=$(cd "$1" && pwd)
cd "$(dirname "$0")"

python steps.py
if [ -n "${OPENBLAS_CORETYPE:-}" ]; then
  env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python steps.py
fi
python effective_samples.py "$data"
python expert.py "$data" ${PYMC_PYTHON:+--pymc-python "$PYMC_PYTHON"}
python battery.py
python minimize.py
python tables.py "$data"
python scale.py
python waits.py
