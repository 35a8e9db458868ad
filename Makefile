PYTHON ?= python3
BIN := .venv/bin
EXAMPLE := datasets/repositories

.PHONY: setup demo test lint format

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/hetnet classify $(EXAMPLE)/repos.csv --labels $(EXAMPLE)/labels.json \
		--id id --text name --text description --metadata owner --metadata topics \
		--keep description --out build/demo.csv
	@$(BIN)/python -c "import pandas; print(pandas.read_csv('build/demo.csv', nrows=10).to_string(\
		columns=['description', 'name', 'confidence'], index=False, max_colwidth=60))"

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
