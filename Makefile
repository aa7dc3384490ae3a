PYTHON ?= python3
BIN := .venv/bin

.PHONY: test demo docs bench

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2

demo: .venv/installed
	mkdir -p build/demo
	$(BIN)/riata fit examples/diabetes.csv --target progression \
		--model build/demo/model.json --report build/demo/report.html

docs: .venv/installed
	$(BIN)/python docs/generate.py --pictures
	$(BIN)/python -m benchmarks.chart

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

# One of the other benchmarks: bench-interfaces, -table, -relaxed, -inference, -promises or -large.
bench-%: .venv/installed
	$(BIN)/python -m benchmarks.$* $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
