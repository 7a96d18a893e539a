# Each target makes what it needs: a virtual environment in .venv, and the engine built into it.

PYTHON ?= python3
BIN := .venv/bin
RUST := Cargo.toml Cargo.lock $(shell find rust -name '*.rs')
ENGINE := python/treewright/_core.abi3.so
DEVELOP := VIRTUAL_ENV=$(abspath .venv) $(BIN)/maturin develop --release --locked

.PHONY: demo test lint bench

demo: $(ENGINE)
	$(BIN)/python examples/penguins.py

test: lint
	cargo test --locked
	$(BIN)/python -m pytest

lint: $(ENGINE) .venv/test-tools
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets --features python -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest treewright._core --mypy-config-file pyproject.toml

# docs/benchmarks.md lists what the peers need.
bench: $(ENGINE) .venv/bench-tools
	$(BIN)/python -m benchmarks $(SUITES)

.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1' 'maturin>=1.9.4,<2'
	touch $@

$(ENGINE): .venv/created pyproject.toml $(RUST)
	$(DEVELOP)
	touch $@

.venv/%-tools: .venv/created pyproject.toml
	$(BIN)/pip install --quiet --group $*
	$(DEVELOP) --extras app,dask,onnx,sklearn
	touch $@
