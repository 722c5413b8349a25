PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/pip install
# One thread for each worker: torch's threads slow each other badly when they outnumber the cores.
# Bytecode is kept, or each process that a test starts would compile its imports again.
# A file stays on one worker, which builds its fixtures once. tests/conftest.py puts the long files first.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder

.PHONY: demo docs test test-quick pytest lint gpu-check

demo: .venv/runnable
	$(BIN)/vl-harness --tasks demo --model hf:siglip

docs: .venv/installed
	$(BIN)/python scripts/write_reference.py

test: lint pytest

# The core and the built-ins other than models. It needs no network and no weights.
test-quick: .venv/installed
	$(PYTEST) tests/core tests/builtin --ignore tests/builtin/models -m "not slow"

pytest: .venv/installed
	$(PYTEST)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=plugins/example $(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# It installs nothing, since a GPU machine may have no network. Without .venv it uses $(PYTHON).
gpu-check:
	PYTHONPATH=benchmarks:$$PYTHONPATH $(firstword $(wildcard $(BIN)/python) $(PYTHON)) scripts/gpu_check.py $(ARGS)

# The product alone.
.venv/runnable: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --editable .
	touch $@

# Also the development tools, and the other harnesses that the tests compare with.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --quiet --editable '.[dev]'
	touch .venv/runnable $@
