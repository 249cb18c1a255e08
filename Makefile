# `make` runs the workflow and `make test` the tests, each in .venv with the versions in constraints.txt.
PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: report full test lint docs gpu-check benchmark-tools

report: .venv/.base
	$(BIN)/snakemake --cores $(CORES)

full: .venv/.base
	$(BIN)/snakemake --cores $(CORES) --configfile config/full.yaml

test: .venv/.test
	$(BIN)/pytest -n auto --maxprocesses 8

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/snakemake --lint
	$(BIN)/snakefmt --check Snakefile workflow/rules

docs: .venv/.test
	$(BIN)/python scripts/library_reference.py > docs/library.md
	$(BIN)/python scripts/config_reference.py > config/README.md

benchmark-tools: .venv/.benchmark

# The device against NumPy, then its speed beside BlackJAX. JAX needs its own CUDA build: pip install "jax[cuda13]".
gpu-check: .venv/.test .venv/.benchmark
	$(BIN)/pytest -n auto --maxprocesses 8 tests/backends/test_torch*.py tests/inference/test_fixed_step.py --device cuda
	$(BIN)/python benchmarks/gpu.py

.venv/.base: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/.%: .venv/.base
	$(INSTALL) ".[$*]"
	touch $@
