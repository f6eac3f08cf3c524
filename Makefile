# Each target makes .venv if it needs to. Without make, see the pip commands in the README.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs benchmark

demo: .venv/.demo
	$(BIN)/neuroevo compare examples/demo.toml --out runs/demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# The manual and the API reference, in site/. A broken link or anchor fails it.
docs: .venv/.docs
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --write-all --quiet docs site

benchmark: .venv/.dev .venv-peers/.installed
	$(BIN)/python benchmarks/speed.py --peers .venv-peers/bin/python
	$(BIN)/python benchmarks/cores.py
	$(BIN)/python benchmarks/vectors.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --constraint constraints.txt --editable ".[sb3]"
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv/.docs: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --constraint constraints.txt --editable ".[docs]"
	touch $@

.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --requirement benchmarks/peers.txt
	touch $@
