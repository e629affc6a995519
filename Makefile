PYTHON ?= python$(shell cat .python-version)
WORKERS ?= 2
BIN := .venv/bin
# A file's tests share their fixtures, so each file stays in one process. tests/conftest.py sets
# their order. Further threads would only spin while another process has the core.
ONE_THREAD := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1 TF_NUM_INTEROP_THREADS=1
PYTEST := $(ONE_THREAD) $(BIN)/python -m pytest -q \
	-n $(WORKERS) --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-slow test-all lint check-wheel setup

demo: setup
	$(BIN)/tefd demo

test: .venv/.development
	$(PYTEST) -m "not slow"

test-slow: .venv/.development
	$(PYTEST) -m slow

test-all: .venv/.development
	$(PYTEST)

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: .venv/.development
	$(ONE_THREAD) .ci/check-wheel

setup: .venv/.installed

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.installed: .venv/pyvenv.cfg requirements.txt pyproject.toml
	$(BIN)/python -m pip install -r requirements.txt -e .
	touch $@

.venv/.development: .venv/.installed requirements-dev.txt
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@
