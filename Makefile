PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# More than two cores' worth, as the end-to-end tests spend much of their time waiting.
WORKERS ?= 6

# uv installs no bytecode. Without any, each `sam` and `sluice` would compile all it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test browser quick lint format bench lock install

demo: $(READY)
	@$(BIN)/sluice demo --project . $(if $(SITE),--site "$$SITE") $(if $(KEEP),--keep)

test: $(READY)
	@$(BIN)/python -m tests.support.browser || true
	$(BIN)/pytest --numprocesses $(WORKERS) -rsfE

# Finds Chromium for the console's tests, or downloads it. It fails if it can do neither.
browser: $(READY)
	@$(BIN)/python -m tests.support.browser

quick: $(READY)
	$(BIN)/pytest --numprocesses logical --maxprocesses $(WORKERS) --ignore tests/e2e -m "not slow"

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	SAM_CLI_TELEMETRY=0 AWS_EC2_METADATA_DISABLED=true $(BIN)/sam validate --lint --region us-east-1

format: $(READY)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

bench: $(READY)
	$(BIN)/python -m bench.deploys
	$(BIN)/python -m bench.planning
	$(BIN)/python -m bench.flood
	$(BIN)/python -m bench.deliveries
	$(BIN)/python -m bench.batches
	$(BIN)/python -m bench.files
	$(BIN)/python -m bench.uploads
	$(BIN)/python -m bench.answers
	$(BIN)/python -m bench.limits
	$(BIN)/python -m bench.backlog
	$(BIN)/python -m bench.letters
	$(BIN)/python -m bench.queues
	$(BIN)/python -m bench.search
	$(BIN)/python -m bench.large_letters
	$(BIN)/python -m bench.invalidator_memory
	$(BIN)/python -m bench.days
	$(BIN)/python -m bench.scaling
	$(BIN)/python -m bench.startup
	$(BIN)/python -m bench.costs
	$(BIN)/python -m bench.job_costs

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra local --group dev --output-file requirements.lock
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group layer --constraints requirements.lock > layers/sluice/requirements.txt
	$(BIN)/uv pip compile --quiet --python-platform linux --python-version 3.11 --no-header \
		--no-annotate --group notifier --constraints requirements.lock > functions/notifier/requirements.txt

install: $(READY)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sluice needs Python 3.11 or later. Try: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# The wheels that ship are fetched here, so that the tests' `sam build` needs no network.
$(READY): pyproject.toml requirements.lock $(wildcard */*/requirements.txt) | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements.lock --editable .
	$(BIN)/pip download --quiet --no-deps --dest .venv/wheels -r layers/sluice/requirements.txt
	$(BIN)/pip download --quiet --no-deps --dest .venv/wheels -r functions/notifier/requirements.txt \
		--only-binary :all: --platform manylinux2014_x86_64 --python-version 3.11
	@touch $@
