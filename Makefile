PYTHON ?= python3
DATA ?= $(NODESCOUT_REFERENCE_DATA)
WORKERS ?= 2
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install test lint demo reference-data bench bench-gpu accuracy

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml package-lock.json
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt
	touch $@

# Each worker takes whole files, in the order that tests/conftest.py gives.
test: $(INSTALLED)
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Training is skipped if its model is there, and goes on from its checkpoint if it was stopped.
demo/run/model.nodescout: | $(INSTALLED)
	$(BIN)/python train.py $(if $(wildcard demo/run/last.ckpt),resume=demo/run,model=dmc loss=lgm out=demo/run)

demo: demo/run/model.nodescout
	$(BIN)/python detect.py slide=demo/slides/test weights=demo/run out=demo/results
	$(BIN)/python evaluate.py task=camelyon16 predictions=demo/results annotations=demo/slides/test \
		reference=demo/slides/test/reference.csv out=demo/evaluation
	@echo "These figures are on synthetic slides. Open demo/results/demo_201/report.html"

# DATA is the folder of reference data. This target fills it from GitHub.
NEED_DATA = $(or $(DATA),$(error Pass DATA= the folder of reference data. See docs/architecture.md))

reference-data: $(INSTALLED)
	$(BIN)/python -m recipes.reference_data $(NEED_DATA)

# EXTRA is a second folder, if the large slides are kept apart. USE=tune and WEIGHTS= are for new models.
accuracy: $(INSTALLED)
	$(BIN)/python -m benchmarks.accuracy $(NEED_DATA) $(EXTRA) bench/accuracy \
		$(if $(USE),--use $(USE)) $(if $(WEIGHTS),--weights $(WEIGHTS))

# ROWS picks some of: detect real scanners dmc train cut froc start. PEERS=tiatoolbox leaves out lazyslide.
# WHOLE=1 writes all of the real slide as scanners do, and not only one node.
bench: $(INSTALLED)
	$(BIN)/python benchmarks/speed.py $(NEED_DATA) bench \
		$(if $(ROWS),--rows $(ROWS)) $(if $(PEERS),--peers $(PEERS)) $(if $(WHOLE),--whole)

bench-gpu: $(INSTALLED)
	$(BIN)/python benchmarks/gpu.py $(NEED_DATA) bench
