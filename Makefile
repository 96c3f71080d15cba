PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Every agent and worker is a new process, which would otherwise compile all of Everlearn again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test setup lint format bench proto constraints clean

demo: .venv/.product  ## Run the bundled study, show its scorecard and write its report
	$(BIN)/everlearn demo

test: .venv/.tools  ## Run the tests
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile $(ARGS)

setup: .venv/.tools  ## Install Everlearn and its development tools in .venv

lint: .venv/.tools  ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.tools
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

bench: .venv/.product  ## Measure speed, as ratios
	$(BIN)/python benchmarks/throughput.py

proto:  ## Write the SDK's generated code from proto/
	PYTHON=$(PYTHON) proto/generate.sh

constraints:  ## Pin the newest versions that resolve
	rm -rf build/pins && $(PYTHON) -m venv build/pins && build/pins/bin/pip install --quiet --editable '.[dev]'
	build/pins/bin/pip freeze --exclude-editable >constraints.txt

clean:
	rm -rf .venv build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Everlearn needs Python 3.11 or newer; name one as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.product
