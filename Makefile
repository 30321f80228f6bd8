PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Further arguments for pytest, as in: make test ARGS="-k lease"
ARGS ?=
# The tests start swamr thousands of times, and without its bytecode each start compiles it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint schemas

demo: .venv/.runtime
	$(BIN)/swamr demo

test: .venv/.development
	@echo "Leaving out the tests that are slow or need outside programs; 'make test-all' runs those too."
	$(BIN)/pytest -n auto --dist worksteal -m "not slow and not external" $(ARGS)

test-all: .venv/.development
	@for script in tests/install/*.sh; do echo "$$script"; PATH="$(CURDIR)/$(BIN):$$PATH" bash "$$script" || exit; done
	SWAMR_TEST_ALL=1 $(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

schemas: .venv/.runtime
	$(BIN)/python -m swamr.schemas
	$(BIN)/python docs/generate.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("swamr needs Python 3.11 or newer; name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.runtime: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --constraint requirements.lock --editable .
	@touch $@

.venv/.development: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --requirement requirements.lock --editable .
	@touch $@ .venv/.runtime
