PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each set of extras, so that a target installs only what it needs.
.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(EXTRAS_$*)"
	touch $@

EXTRAS_test := [test,dask,gym]
EXTRAS_lint := [lint,test,dask,gym]
EXTRAS_bench := [bench]

demo: .venv/installed-base
	mkdir -p build
	$(BIN)/leastwise train examples/penguins.csv --target body_mass_g -o build/penguins.lw
	$(BIN)/leastwise predict build/penguins.lw examples/new_penguins.csv

test: .venv/installed-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist loadgroup

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(JOBS)
	$(if $(JOBS),,$(BIN)/python -m benchmarks.startup)
