PYTHON ?= python3
VENV ?= .venv
MPI ?= mpich
BIN = $(VENV)/bin
comma = ,
RUNTIME = $(if $(filter site,$(MPI)),,mpich$(comma))onnx
OFFLINE = $(if $(wildcard wheelhouse/*.whl),--no-index --find-links wheelhouse)
PIP = $(BIN)/python -m pip install --quiet $(OFFLINE)
LOWEST = build/lowest
TEST_TOOLS = hypothesis onnxruntime openpyxl pytest pytest-mpi pytest-xdist
QUICK_TESTS = tests/data tests/storage tests/released tests/kernels tests/estimators \
	tests/cli/test_prepare.py tests/models/test_hopfield_rules.py tests/models/test_magnitudes.py

.PHONY: help install demo test lint test-mpi test-cluster test-lowest benchmark wheelhouse

help: ## List the targets.
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

install: $(VENV)/installed-$(MPI) ## Make the environment. MPI=site leaves out the MPICH wheel, for a cluster's own MPI.

demo: install ## Train, recall and measure the speed-up on the embedded digits.
	$(BIN)/parallel-nn demo

test: lint test-mpi ## Run the checks and all tests that need no root.
	$(BIN)/python -m pytest --quiet --numprocesses 2

lint: $(VENV)/with-test ## Run ruff, mypy and the checks of the import layers and of complexity.
	$(BIN)/ruff check . && $(BIN)/ruff format --check --quiet . && $(BIN)/mypy && $(BIN)/lint-imports
	! $(BIN)/radon cc --min D --show-complexity parallel_nn | grep .

test-mpi: $(VENV)/with-test ## Run the tests that live inside an MPI job.
	$(BIN)/python -m tests.under_mpiexec

test-cluster: $(VENV)/with-test ## As root: test under Open MPI, under Slurm and across network namespaces.
	$(BIN)/python -m pytest --quiet tests/testbed/test_*.py

test-lowest: ## Run the quick tests on the lowest declared version of every dependency, in an environment of its own.
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) .ci/lowest_versions.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --requirement $(LOWEST)/pins.txt --editable . $(TEST_TOOLS)
	$(LOWEST)/bin/python -m pytest --quiet --numprocesses 2 --disable-warnings $(QUICK_TESTS)

benchmark: $(VENV)/with-peers ## Time every feature beside its fastest peer. ARGS=elman picks a topic; see ARGS=--help.
	$(BIN)/python -m experiments.benchmark.agreement
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m experiments.benchmark $(ARGS)

wheelhouse: $(BIN)/python ## Download all that `make install` and `make test` need, for a machine without a network.
	$(BIN)/python -m pip wheel --quiet --wheel-dir wheelhouse hatchling editables ".[$(RUNTIME),test]"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-$(MPI): pyproject.toml | $(BIN)/python
	$(if $(filter site,$(MPI)),$(BIN)/python -m pip uninstall --quiet --yes mpich)
	$(PIP) --editable ".[$(RUNTIME)]" && rm -f $(VENV)/installed-* && touch $@

$(VENV)/with-%: $(VENV)/installed-$(MPI)
	$(PIP) --editable ".[$*]" && touch $@
