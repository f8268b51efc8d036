PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-fast chaos verdicts bench bench-failover lint format clean

demo: $(VENV)/.installed
	$(BIN)/shunter demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --dist loadgroup $(PYTEST_ARGS)

test-fast: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --dist loadgroup -m "not slow" $(PYTEST_ARGS)

chaos: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.chaos $(CHAOS_ARGS)

verdicts: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.verdicts $(VERDICTS_ARGS)

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.speed $(BENCH_ARGS)

bench-failover: $(VENV)/.installed
	$(BIN)/python benchmarks/failover.py $(BENCH_ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

clean:
	rm -rf $(VENV) .tools build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Shunter needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml app.yaml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml app.yaml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed
