# Every target makes the environment first. PROFILE=, DATA= and ARGS= reach the command that it runs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
DATA_DIR := $(if $(DATA),"data_dir='$(DATA)'")

.PHONY: reproduce smoke test test-pages test-pretend-gpu lint docs bench gpu-check install

reproduce: $(READY)
	$(BIN)/pnka reproduce $(if $(PROFILE),profile=$(PROFILE)) $(DATA_DIR) $(ARGS)

smoke: $(READY)
	$(BIN)/pnka reproduce profile=smoke $(DATA_DIR) $(ARGS)

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# Needs chromium and pdflatex on PATH.
test-pages: $(READY)
	$(BIN)/pnka reproduce profile=smoke target=extensions
	$(BIN)/pytest -m "browser or latex or smoke" $(ARGS)

test-pretend-gpu: $(READY)
	$(BIN)/pytest -m pretend_gpu $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_circles.py

# OFFLINE=1 shows the two tutorials that download models without running them.
docs: $(READY)
	OFFLINE=$(OFFLINE) $(BIN)/sphinx-build --fail-on-warning --quiet --conf-dir docs . outputs/site
	@echo "Open outputs/site/docs/index.html"

bench: $(READY)
	$(BIN)/python scripts/bench.py $(if $(DATA),--data "$(DATA)") $(ARGS)

gpu-check: $(READY)
	$(BIN)/python scripts/gpu_check.py $(if $(DATA),--data "$(DATA)") $(ARGS)

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
