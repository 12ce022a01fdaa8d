# Every target makes the environment that it needs.
PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin
BUILD_INPUTS := pyproject.toml $(wildcard setup.py) $(shell find tracing -name '*.c' -o -name '*.h')
export PYTHONDONTWRITEBYTECODE := 1

.PHONY: demo test lint test-peers bench

demo: .venv/demo.stamp
	$(BIN)/python examples/digits.py

test: .venv/test.stamp
	$(BIN)/python -m pytest -q

lint: .venv/lint.stamp
	$(BIN)/ruff check --no-cache
	$(BIN)/ruff format --check --no-cache
	$(BIN)/mypy --cache-dir .venv/mypy-cache
	$(BIN)/lint-imports --no-cache

test-peers: .venv-peers/peers.stamp
	$(PEERS)/python -m pytest -q tests/peers

bench: .venv-peers/peers.stamp
	$(PEERS)/python -m benchmarks

.venv/pyvenv.cfg .venv-peers/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)

.venv/%.stamp: .venv/pyvenv.cfg $(BUILD_INPUTS)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@

.venv-peers/peers.stamp: .venv-peers/pyvenv.cfg $(BUILD_INPUTS)
	$(PEERS)/python -m pip install --quiet --editable ".[peers]"
	@touch $@
