# Each target makes what it needs: a virtual environment in .venv, and the engine built into it.

PYTHON ?= python3
BIN := .venv/bin
RUST := Cargo.toml Cargo.lock $(shell find rust -name '*.rs')
# Stands for a release build of the engine; `make dev` replaces that, and removes this.
ENGINE := .venv/release-engine
MATURIN := VIRTUAL_ENV=$(abspath .venv) $(BIN)/maturin develop --locked
PYTEST := $(BIN)/python -m pytest -n auto --dist loadfile
LINTS := rustfmt clippy ruff-format ruff mypy stubtest layers

.PHONY: demo dev quick test lint $(LINTS) cargo-test pytest bench

demo: $(ENGINE)
	$(BIN)/python examples/penguins.py

dev: .venv/test-tools
	rm -f $(ENGINE)
	$(MATURIN) --profile quick --skip-install

quick: dev
	$(PYTEST) -m "not slow"

# Every check runs, whichever fail.
test: $(ENGINE) .venv/test-tools
	$(MAKE) --keep-going lint cargo-test pytest

lint: $(LINTS)

$(LINTS) pytest: .venv/test-tools

rustfmt:
	cargo fmt --check
clippy:
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets --features python -- -D warnings
ruff-format:
	$(BIN)/ruff format --check
ruff:
	$(BIN)/ruff check
mypy:
	$(BIN)/mypy
stubtest: $(ENGINE)
	$(BIN)/python -m mypy.stubtest treewright._core --mypy-config-file pyproject.toml \
		--allowlist tests/stubtest-allowlist.txt
layers:
	$(BIN)/lint-imports
cargo-test:
	cargo test --locked
pytest: $(ENGINE)
	$(PYTEST)

# docs/benchmarks.md lists what the peers need.
bench: $(ENGINE) .venv/bench-tools .venv/survival-peer
	$(BIN)/python -m benchmarks $(SUITES)

.venv/survival-peer: .venv/created pyproject.toml
	rm -rf $@
	$(BIN)/pip install --quiet --no-deps --target $@ --group survival-peer

.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1' 'maturin>=1.9.4,<2'
	touch $@

$(ENGINE): .venv/created pyproject.toml $(RUST)
	$(MATURIN) --release
	touch $@

.venv/%-tools: .venv/created pyproject.toml
	$(BIN)/pip install --quiet --group $*
	$(MATURIN) --release --extras app,dask,onnx,sklearn
	touch $@

.PHONY: docs
docs: $(ENGINE) .venv/docs-tools
	$(BIN)/mkdocs build --strict
