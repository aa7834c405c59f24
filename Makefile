PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The folder of real scans, for the bundled model and the benchmarks.
DATA ?= ../shared/data

.PHONY: demo test model benchmarks

demo: $(VENV)/installed
	$(BIN)/protopoint demo --overwrite

test: $(VENV)/tools-installed
	@command -v chromium chromium-browser google-chrome >/dev/null || echo "Chromium is not installed, so the viewer's page tests will be skipped."
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -rs

model: $(VENV)/installed
	$(BIN)/protopoint train $(DATA)/aerial/train $(DATA)/aerial/extra --recipe aerial \
		--classes src/protopoint/bundled/aerial-classes.toml -o runs/aerial.safetensors --overwrite
	cp runs/aerial.safetensors src/protopoint/bundled/

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python benchmarks/against_peers.py $(DATA)

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/tools-installed: $(VENV)/installed
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

.venv-benchmarks/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-benchmarks
	.venv-benchmarks/bin/pip install -q -r benchmarks/requirements.txt -e .
	touch $@
