PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The folder of real scans, for the aerial model and the benchmarks.
DATA ?= ../shared/data

# What the README says has wheels for everything, as uv names it.
PLATFORMS := x86_64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc
PYTHONS := 3.11 3.12 3.13 3.14

.PHONY: demo test lint pytest pins model model-aerial model-indoor model-street model-forest model-kind benchmarks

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
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -q -rs -n 2 --no-loadscope-reorder

# Resolves the pins against PyPI's wheels for other machines. It reads only their metadata.
pins: $(VENV)/tools-installed
	@$(MAKE) -s -j 12 $(foreach platform,$(PLATFORMS),$(PYTHONS:%=pins-for/$(platform)/%))

pins-for/%:
	MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile -q pyproject.toml --all-extras -c constraints.txt \
		--only-binary :all: --python $(BIN)/python --python-platform $(*D) --python-version $(*F) >/dev/null

# Each recipe tells the stages of its shipped weights. A first stage on a GPU takes 9 to 17 minutes on an H100
# with 16 cores, and 4 to 8 hours on 2 cores without one.
model: model-aerial model-indoor model-street model-forest model-kind

# A ready model is one file, with its exemplars inside.
bundle = $(BIN)/protopoint export --model runs/$(1).safetensors --exemplars -o runs/$(1)-ready.safetensors --overwrite \
	&& cp runs/$(1)-ready.safetensors src/protopoint/bundled/$(1).safetensors

kept = --set keeps_prototypes=true

aerial = $(BIN)/protopoint train $(DATA)/aerial/train $(DATA)/aerial/extra $(DATA)/world/train $(DATA)/trees/train --recipe aerial \
	--classes src/protopoint/bundled/aerial-classes.toml -o runs/$(1).safetensors --overwrite
aerial_stage = --from runs/$(1).safetensors --minutes $(2) --seed $(3) --threads 1 --set crops=$(4) $(kept) \
	--set simulate.passes=6 --set optimiser.learning_rate=0.0005

model-aerial: $(VENV)/installed
	$(call aerial,aerial-1) --set 'attributes=["intensity","returns"]' --set agreement=1.2
	$(call aerial,aerial-2) $(call aerial_stage,aerial-1,22,1,6) --set windows=80
	$(call aerial,aerial) $(call aerial_stage,aerial-2,56,2,8)
	$(call bundle,aerial)

# These learn from simulation alone: first by their recipe, and then in shorter stages on one CPU core.
# The files only start a run, which draws fresh scenes as it goes.
train = $(BIN)/protopoint train runs/$(1) --classes runs/$(1)/classes.toml --recipe $(1) -o runs/$(2).safetensors --overwrite
stage = --from runs/$(1).safetensors --minutes $(2) --threads 1 --set simulate.scenes=64 --set simulate.share=0.999 \
	--set crops=$(3) --set optimiser.learning_rate=$(4)

model-indoor: $(VENV)/installed
	$(BIN)/protopoint simulate indoor -o runs/indoor --scenes 24 --overwrite
	$(call train,indoor,indoor-1)
	$(call train,indoor,indoor-2) $(call stage,indoor-1,90,4,0.0016) --set simulate.passes=6
	$(call train,indoor,indoor-3) $(call stage,indoor-2,42,4,0.0012)
	$(call train,indoor,indoor) $(call stage,indoor-3,48,4,0.0008) $(kept) --seed 1 --set simulate.passes=5 \
		--set objects.offset_weight=0.8 --set objects.prototype_weight=0.35 --set objects.kind_weight=0.4
	$(call bundle,indoor)

model-street: $(VENV)/installed
	$(BIN)/protopoint simulate street -o runs/street --scenes 24 --overwrite
	$(call train,street,street-1)
	$(call train,street,street-2) $(call stage,street-1,62,5,0.0012)
	$(call train,street,street-3) $(call stage,street-2,16,5,0.0007)
	$(call train,street,street-4) $(call stage,street-3,52,5,0.0014)
	$(call train,street,street-5) $(call stage,street-4,17,5,0.0006) --seed 1
	$(call train,street,street-6a) $(call stage,street-5,45,5,0.0008) $(kept) --seed 2 --set head.prototypes=4 \
		--set 'last_weights={car=0.55,person=0.5,bicycle=0.25,fence=0.8,wire=0.06,motorcycle=0.2,bus=0.6,clutter=2.0}'
	$(call train,street,street-6b) $(call stage,street-5,45,5,0.0006) $(kept) --seed 2
	$(call train,street,street-6c) $(call stage,street-5,23,5,0.0006) $(kept) --seed 4 --set simulate.passes=4 --set windows=8 \
		--set 'simulate.worlds=["city","town"]' --set 'simulate.scanners=["solid-state","64"]'
	$(BIN)/python -m protopoint.training.soup $(foreach run,5 6a 6b 6c,runs/street-$(run).safetensors) -o runs/street-7.safetensors --overwrite
	$(call train,street,street) --from runs/street-7.safetensors --epochs 10 --threads 1 $(kept) --seed 3 --set simulate.scenes=64 \
		--set simulate.share=0.999 --set crops=5 --set optimiser.learning_rate=0.00002
	$(call bundle,street)

model-forest: $(VENV)/installed
	$(BIN)/protopoint simulate forest -o runs/forest --scenes 12 --overwrite
	$(call train,forest,forest-1) --from street --epochs 65 --set optimiser.learning_rate=0.003
	$(call train,forest,forest-2) --from runs/forest-1.safetensors --epochs 155 --seed 1
	$(call train,forest,forest) --from runs/forest-2.safetensors --epochs 520 --seed 2
	$(call bundle,forest)

# The classifier of a scan's kind, unit and up direction learns from 750 simulated scenes, in about 10 minutes on one core.
model-kind: $(VENV)/installed
	$(BIN)/python -m protopoint.training.scan_classifier

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python benchmarks/against_peers.py $(DATA)

$(VENV)/installed: pyproject.toml constraints.txt
	@echo "Installing into $(VENV). This takes a few minutes, most of them for PyTorch."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -c constraints.txt -e '.[geo]'
	touch $@

$(VENV)/tools-installed: pyproject.toml constraints.txt
	@echo "Installing into $(VENV), with the tools for tests. This takes a few minutes, most of them for PyTorch."
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $(VENV)/installed $@

.venv-benchmarks/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-benchmarks
	.venv-benchmarks/bin/pip install -q -r benchmarks/requirements.txt -e .
	touch $@
