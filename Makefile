PYTHON ?= python3
VENV ?= .venv
# Test processes. Most tests wait for Kafka, so more than there are cores still helps.
JOBS ?= 3
BIN := $(VENV)/bin

.DEFAULT_GOAL := help
.PHONY: help demo kafka test test-slow lint test-models test-deploy deploy-tools test-connect bench chaos schemas constraints

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/.has-demo ## Send sample emails through Kafka and a real model (ARGS=--stay keeps it up)
	@$(BIN)/intent-worker demo $(ARGS)

kafka: $(VENV)/.has-dev ## Run Apache Kafka on 127.0.0.1:9092; ARGS takes --nodes N and --port N (needs Java 17 and Maven)
	$(BIN)/python -m tests.cluster $(ARGS)

test: lint ## Run the linters and the tests (ARGS go to pytest)
	$(BIN)/python -m pytest -n $(JOBS) --dist loadfile -m 'not slow' $(ARGS)

test-slow: $(VENV)/.has-dev ## Run the slowest tests, which `make test` and `make test-deploy` leave out
	$(BIN)/python -m pytest -n $(JOBS) --dist loadfile -m slow tests/integration tests/release tests/deploy $(ARGS)

lint: $(VENV)/.has-dev ## Run ruff, import-linter and mypy alone
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

test-models: $(VENV)/.has-dev $(VENV)/.has-local ## Run the providers against real models, on Ollama and llama.cpp
	$(BIN)/python -m pytest tests/models $(ARGS)

test-deploy: $(VENV)/.has-dev deploy-tools ## Test the image's steps, the chart, dashboards, alerts and secured Kafka
	$(BIN)/python -m pytest -n $(JOBS) --dist loadfile -m 'not slow' tests/deploy $(ARGS)

deploy-tools: | $(BIN)/pip ## Get helm, kube-apiserver, etcd, docker-compose and SeaweedFS into .cache, unless on PATH
	@$(BIN)/python -m tests.deploy.programs

test-connect: $(VENV)/.has-dev ## Run the worker between PostgreSQL, Debezium, a schema registry and a JDBC sink
	@$(BIN)/python -m tests.connect.postgres
	$(BIN)/python -m pytest tests/connect $(ARGS)

bench: $(VENV)/.has-dev ## Run the benchmarks
	$(BIN)/python -m tests.bench $(ARGS)

chaos: $(VENV)/.has-dev ## Check the delivery promises under faults
	$(BIN)/python -m tests.chaos $(ARGS)

schemas: $(VENV)/.has-dev ## Write the editors' schemas and the chart's, after a change to the settings
	$(BIN)/python -m worker.editor_schemas schemas
	$(BIN)/python helm/values_schema.py

constraints: $(VENV)/.has-dev $(VENV)/.has-demo ## Pin constraints.txt to what the environment holds
	{ echo '# The versions that the tests ran on. Written by `make constraints`.'; \
	  $(BIN)/python -m pip list --format=freeze --exclude-editable \
	    --exclude pip --exclude setuptools; } > constraints.txt

# Keyed on pip, since a failed `venv` leaves a python behind.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON to one.")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra that is installed.
$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing intent-worker[$*] into $(VENV)"
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
