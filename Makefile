PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Every agent and worker is a new process that writes no bytecode, and would compile again what it finds none for.
unexport PYTHONDONTWRITEBYTECODE

# For `make test-sb3`, so that .venv needs no PyTorch.
SB3_VENV ?= build/sb3

# For `make images`. BUILD may be any program with the flags of `docker build`, such as `podman build`.
BUILD ?= docker build
IMAGE_PREFIX ?= everlearn
IMAGE_TAG ?= $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' agent_sdk/everlearn_sdk/_version.py)

.PHONY: demo airflow test test-long fuzz chaos test-cluster test-sb3 setup setup-all lint format bench images dashboards proto constraints clean

demo: .venv/.product  ## Run the bundled study, show its scorecard and write its report
	$(BIN)/everlearn demo

airflow: .venv/.airflow  ## Run Airflow and the platform service on this machine
	$(BIN)/python scripts/airflow_local.py $(ARGS)

test: .venv/.tools  ## Run the tests that need no cluster, but for the long ones
	$(BIN)/python -m compileall -q agent_sdk db services
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder --ignore tests/cluster -m "not long" $(ARGS)

test-long: .venv/.tools  ## Run the demo from an install, whole evaluations, interruptions and the largest messages
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/cluster -m long $(ARGS)

fuzz: .venv/.tools  ## Fuzz the parsers, as in: make fuzz ARGS="study logs --seconds 60 --seed 1"
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m tests.fuzz $(ARGS)

chaos: .venv/.tools  ## Inject 200 faults into runs (docs/faults.md), or as in: make chaos ARGS="disk cut --on local --faults 20 --seed 1"
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m tests.chaos $(ARGS)

test-cluster: .venv/.tools  ## Install the chart on the cluster that kubectl reaches, and test it (docs/architecture.md)
	$(BIN)/pytest tests/cluster $(ARGS)

test-sb3: $(SB3_VENV)/.installed  ## Test the builtin sb3, in an environment of its own that has PyTorch
	$(SB3_VENV)/bin/pytest tests/sb3 $(ARGS)

setup: .venv/.tools  ## Install Everlearn and its development tools in .venv

setup-all: .venv/.all  ## The same with Airflow, without which some tests skip

lint: .venv/.tools  ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.tools
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

bench: build/bench/.ready  ## Measure speed against peers, as ratios (docs/performance.md)
	build/bench/bin/python -m benchmarks.speed $(ARGS)

images:  ## Build the four images, named $(IMAGE_PREFIX)-world:$(IMAGE_TAG) and so on
	$(BUILD) --file Dockerfile.agent --tag $(IMAGE_PREFIX)-agent:$(IMAGE_TAG) .
	$(BUILD) --file Dockerfile.agent --tag $(IMAGE_PREFIX)-builtins:$(IMAGE_TAG) --target builtins .
	$(BUILD) --file Dockerfile.world --tag $(IMAGE_PREFIX)-world:$(IMAGE_TAG) .
	$(BUILD) --file Dockerfile.world --tag $(IMAGE_PREFIX)-airflow:$(IMAGE_TAG) --target airflow .

dashboards: .venv/.tools  ## Write the chart's Grafana dashboards from dashboards/
	$(BIN)/python -m dashboards

proto:  ## Write the SDK's generated code from proto/
	PYTHON=$(PYTHON) proto/generate.sh

constraints:  ## Pin the newest versions that resolve, for every extra and for what only the images install; PyTorch stays
	rm -rf build/pins && $(PYTHON) -m venv build/pins
	build/pins/bin/pip install --quiet --editable '.[dev,all,sb3]' apache-airflow-providers-cncf-kubernetes asyncpg hatchling \
		$$(grep '^torch==' constraints.txt)
	build/pins/bin/pip freeze --exclude-editable | sed 's/+cpu$$//' >constraints.txt

clean:
	rm -rf .venv build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Everlearn needs Python 3.11 or newer; name one as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# The peers bring much that the project doesn't need, some of it against its pins, so they get an environment of their own.
build/bench/.ready: pyproject.toml constraints.txt benchmarks/speed/requirements.txt
	$(PYTHON) -m venv build/bench
	build/bench/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[postgres]'
	build/bench/bin/pip install --quiet --disable-pip-version-check --requirement benchmarks/speed/requirements.txt
	@touch $@

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.product

.venv/.airflow: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[airflow]'
	@touch $@ .venv/.product

.venv/.all: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,all]'
	@touch $@ .venv/.airflow .venv/.tools .venv/.product

# Compiling all of PyTorch would take longer than installing it, and the tests import a small part.
$(SB3_VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(SB3_VENV)
	$(SB3_VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --editable '.[sb3]' pytest
	@touch $@
