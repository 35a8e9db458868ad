PYTHON ?= python3
BIN := .venv/bin
EXAMPLE := datasets/repositories

LATEST := build/latest
SUITE := -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: setup demo test lint format docs latest latest-install latest-test gpu-check server-check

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
	OMP_NUM_THREADS=1 $(BIN)/python $(SUITE)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: setup
	$(BIN)/mkdocs build --strict

# The suite on the newest releases that pyproject.toml allows, in an environment of its own.
latest: latest-install
	$(MAKE) latest-test

latest-install:
	$(PYTHON) -m venv $(LATEST)
	$(LATEST)/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager --editable ".[dev]"
	$(LATEST)/bin/python -m pip freeze --exclude-editable >$(LATEST)/versions.txt

latest-test:
	OMP_NUM_THREADS=1 $(LATEST)/bin/python $(SUITE)

# The CUDA tests, with whichever Python is active. Without a GPU they would all skip, so that is an error here.
gpu-check:
	@$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('This Python has no torch that can use a GPU.')"
	$(PYTHON) -m pytest -k "cuda or gpu"

# The `openai:` teacher against a real compatible server, which runs on this machine while the test does.
SERVED := HuggingFaceTB/SmolLM2-135M-Instruct
PORT ?= 8123
server-check: setup
	$(BIN)/python -m pip install --quiet --constraint constraints.txt accelerate fastapi uvicorn
	$(BIN)/transformers serve $(SERVED) --host 127.0.0.1 --port $(PORT) --dtype float32 & trap "kill $$!" EXIT; \
		HETNET_TEST_SERVER=$(SERVED)@http://127.0.0.1:$(PORT)/v1 $(BIN)/python -m pytest tests/teachers/test_real_server.py
