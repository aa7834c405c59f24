PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The folder of real scans, for the aerial model and the benchmarks.
DATA ?= ../shared/data

# What the README says has wheels for everything, as uv names it.
PLATFORMS := x86_64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
PYTHONS := 3.11 3.12 3.13 3.14

.PHONY: demo test lint pytest pins model model-aerial model-indoor model-street benchmarks

demo: $(VENV)/installed
	$(BIN)/protopoint demo --overwrite

test: $(VENV)/tools-installed
	@$(MAKE) -s -j 3 pytest lint pins

lint: $(VENV)/tools-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pytest: $(VENV)/tools-installed
	@command -v chromium chromium-browser google-chrome >/dev/null || echo "Chromium is not installed, so the viewer's page tests will be skipped."
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -q -rs -n 2

# Resolves the pins against PyPI's wheels for other machines. It reads only their metadata.
pins: $(VENV)/tools-installed
	@$(MAKE) -s -j 12 $(foreach platform,$(PLATFORMS),$(PYTHONS:%=pins-for/$(platform)/%))

pins-for/%:
	MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile -q pyproject.toml --all-extras -c constraints.txt \
		--only-binary :all: --python $(BIN)/python --python-platform $(*D) --python-version $(*F) >/dev/null

# A ready model takes 9 to 17 minutes on an H100 with 16 cores, and 4 to 8 hours on 2 cores without one.
model: model-aerial model-indoor model-street

# A ready model is one file, with its exemplars inside.
bundle = $(BIN)/protopoint export --model runs/$(1).safetensors --exemplars -o runs/$(1)-ready.safetensors --overwrite \
	&& cp runs/$(1)-ready.safetensors src/protopoint/bundled/$(1).safetensors

# Each model is made in two stages: its recipe from scratch, and then a shorter one for its objects, on one CPU core.
AERIAL := $(DATA)/aerial/train $(DATA)/aerial/extra $(DATA)/world/train $(DATA)/trees/train --recipe aerial \
	--classes src/protopoint/bundled/aerial-classes.toml
OBJECTS_aerial := objects_only=true crops=3 loss_points=16 agreement=0 windows=100 simulate.scenes=60 simulate.oddities=2 \
	objects.offset_weight=1.0 optimiser.learning_rate=0.006
OBJECTS_indoor := crops=4 simulate.scenes=64 simulate.passes=6 simulate.share=0.999 optimiser.learning_rate=0.0016
OBJECTS_street := crops=5 simulate.scenes=64 simulate.share=0.999 optimiser.learning_rate=0.0016
MINUTES_aerial := 10
MINUTES_indoor := 70
MINUTES_street := 50
second_stage = --from runs/$(1)-classes.safetensors $(addprefix --set ,$(OBJECTS_$(1))) --minutes $(MINUTES_$(1)) --threads 1

model-aerial: $(VENV)/installed
	$(BIN)/protopoint train $(AERIAL) -o runs/aerial-classes.safetensors --overwrite
	$(BIN)/protopoint train $(AERIAL) $(call second_stage,aerial) -o runs/aerial.safetensors --overwrite
	$(call bundle,aerial)

# These learn from simulation alone. The files only start the run, which draws fresh scenes as it goes.
model-indoor model-street: model-%: $(VENV)/installed
	$(BIN)/protopoint simulate $* -o runs/$* --scenes 24 --overwrite
	$(BIN)/protopoint train runs/$* --classes runs/$*/classes.toml --recipe $* -o runs/$*-classes.safetensors --overwrite
	$(BIN)/protopoint train runs/$* --classes runs/$*/classes.toml --recipe $* $(call second_stage,$*) \
		-o runs/$*.safetensors --overwrite
	$(call bundle,$*)

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python benchmarks/against_peers.py $(DATA)

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e '.[geo]'
	touch $@

$(VENV)/tools-installed: $(VENV)/installed
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

.venv-benchmarks/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-benchmarks
	.venv-benchmarks/bin/pip install -q -r benchmarks/requirements.txt -e .
	touch $@
