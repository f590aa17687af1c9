PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo replay serve test lint bench

demo: .venv/.ready
	$(BIN)/gb grade assets/examples/example.jsonl --run example

replay: demo
	$(BIN)/gb replay example --judge local-bart

serve: .venv/.ready
	$(BIN)/gb serve

test: .venv/.ready-dev
	$(BIN)/pytest -n 4 --dist loadgroup

lint: .venv/.ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.ready-dev
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[local]'
	touch $@

.venv/.ready-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[local,cluster,dev]'
	touch $@ .venv/.ready
