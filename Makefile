VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
DATA ?= $(or $(wildcard ../shared/data),data)
OUT ?= crisis_alert/detection/model
BIN := .venv/bin
VENV := .venv/python-$(VERSION).stamp
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
READERS ?= large quick medium screen
RECIPE := $(BIN)/python -m crisis_alert.training.recipe

.PHONY: run test lint data model constraints

run: .venv/run.stamp  ## Start the demo.
	$(BIN)/crisis-alert serve --demo $(ARGS)

test: .venv/test.stamp  ## Run the tests.
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/test.stamp  ## Check style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

data: .venv/test.stamp  ## Fetch the public data into $(DATA), for the benchmarks and the model.
	DATA=$(DATA) $(BIN)/python -m benchmarks.fetch_data $(ARGS)

model: $(READERS:%=reader-%)  ## Rebuild the packaged model from $(DATA) and the corpus. Use -j2; it resumes.
	$(RECIPE) lasso $(DATA) $(OUT)
	$(RECIPE) package $(DATA) build/model $(OUT) $(READERS)

reader-large reader-medium: reader-screen  # It picks out their harder lessons.

reader-%: .venv/train.stamp
	$(RECIPE) reader $* $(DATA) build/model $(if $(STAGES),--stages $(STAGES))

constraints: .venv/test.stamp  ## Pin what is installed.
	$(BIN)/python -m pip list --format freeze --exclude crisis-alert --exclude pip --exclude setuptools \
		| sed 's/+.*//' > constraints.txt

$(VENV):
	@$(PYTHON) -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))' || { echo >&2 \
		"crisis-alert needs Python $(VERSION). Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv --clear .venv
	@touch $@

.venv/run.stamp: pyproject.toml constraints.txt $(VENV)
	$(PIP) --editable .
	@touch $@

.venv/test.stamp: pyproject.toml constraints.txt $(VENV)
	$(PIP) --editable '.[dev,notes,nowcast,dask]'
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target .venv/oidc-provider authlib==1.9.12
	@touch $@ .venv/run.stamp

.venv/train.stamp: pyproject.toml constraints.txt $(VENV)
	$(PIP) --editable '.[train]'
	@touch $@ .venv/run.stamp
