PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint bench soak build lock

demo: $(INSTALLED)
	$(BIN)/sekisho demo $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -rs $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks $(ARGS)

soak: $(INSTALLED)
	$(BIN)/python -m tests.simulation.soak $(ARGS)

# `sam build` ships no bytecode, so every cold start would compile each library again.
build:
	sam build $(ARGS)
	python3.13 -m compileall -q -j 0 --invalidation-mode unchecked-hash .aws-sam/build/SharedLayer

# Pins everything once, then takes the layer's and the card function's shares of those pins.
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --no-header --no-annotate
LAMBDA := --constraint constraints.txt --python-version 3.13 --python-platform linux
lock: $(INSTALLED)
	$(COMPILE) --all-extras --python-version 3.11 $(ARGS) --output-file constraints.txt
	$(COMPILE) $(LAMBDA) > shared/requirements.txt
	$(COMPILE) $(LAMBDA) --extra card | grep -vxFf shared/requirements.txt > functions/card/requirements.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
