PYTHON ?= python3
BIN := .venv/bin
# A file's tests stay together, since they share the ops that it compiles.
PARALLEL ?= -n auto --dist loadfile
RUNTIME_SOURCES := $(shell find runtime -name '*.pyx' -o -name '*.pxd')

.PHONY: demo test test-all test-extra sanitize lint bench snapshots generate library

demo: .venv/runtime.stamp
	cd examples/demo && ../../$(BIN)/opforge build
	PYTHONPATH=examples/demo/generated $(BIN)/python examples/demo/demo.py

test: lint library
	$(BIN)/python -m pytest $(PARALLEL)

test-all: lint library .venv/torch.stamp
	$(BIN)/python -m pytest $(PARALLEL) -m ''

# What `test-all` adds to `test`.
test-extra: library .venv/torch.stamp
	$(BIN)/python -m pytest $(PARALLEL) -m 'slow or torch'

sanitize: .venv/installed.stamp
	$(BIN)/python -m tools.sanitize $(TESTS)

lint: .venv/installed.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/bench.stamp library
	$(BIN)/python -m benchmarks

snapshots: .venv/runtime.stamp
	$(BIN)/python -m pytest tests/codegen --update-snapshots

generate: .venv/runtime.stamp
	$(BIN)/opforge build --all-levels

# Builds the op library as it is committed. Regenerating it here would hide a stale commit.
library: .venv/runtime.stamp
	$(BIN)/opforge generate --check
	$(BIN)/opforge build --all-levels

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed.stamp: pyproject.toml setup.py | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[test,dev]'
	@touch $@

# Installing compiles the runtime too, so only later edits need another build.
.venv/runtime.stamp: .venv/installed.stamp $(RUNTIME_SOURCES)
	@test -z "$$(find $(RUNTIME_SOURCES) -newer $<)" || $(BIN)/python setup.py -q build_ext --inplace
	@touch $@

.venv/torch.stamp: pyproject.toml | .venv/installed.stamp
	$(BIN)/python -m pip install --quiet --editable '.[torch]'
	@touch $@

.venv/bench.stamp: pyproject.toml | .venv/installed.stamp
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	@touch $@
