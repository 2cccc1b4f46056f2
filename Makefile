# `make` lists the everyday commands. Each sets up what it needs in .venv.
PYTHON ?= python3.14
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python .venv --constraint requirements.txt --editable
PIN := $(BIN)/uv pip compile pyproject.toml --upgrade --no-header --no-annotate --quiet

# uv compiles no bytecode, so without the cache each process would compile Beam and TensorFlow again.
unexport PYTHONDONTWRITEBYTECODE
# Tests run in several processes, whose idle BLAS and OpenMP threads would spin. test-install keeps users' defaults.
test test-tft test-live test-flink: export OMP_NUM_THREADS = 1

.PHONY: help demo test test-tft test-install test-live test-flink check bench model pins
help:
	@grep -h '^[a-z-]*:.*##' Makefile | sed 's/:.*## /\t/' | expand -t 12

demo: .venv/base  ## generate a flight, scan it, and say where the report is
	$(BIN)/seaspot demo

# xdist would start the files with the fewest tests last, and those are the slowest. By name, tests/app/ starts early.
test: .venv/all  ## run the tests
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

test-tft: .venv/3.13/all  ## test tensorflow-transform on Python 3.13, its last, which micromamba installs
	.venv/3.13/bin/pytest tests/app/training -k 'statistics or normalization_matches'

test-install: .venv/all  ## install a wheel, an sdist, a git URL and each extra into clean environments, and run each
	$(BIN)/pytest -m install tests/install

test-live: .venv/all  ## test live feeds against real RTSP, Kafka and Pub/Sub servers, which it installs and starts
	$(BIN)/python scripts/live_parts.py test

test-flink: .venv/all  ## run the pipelines on a real Flink, which it installs and starts, and check Dataflow's job graphs
	$(BIN)/python scripts/flink_parts.py test

check: .venv/all  ## lint everything, and check the source's types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python
	rm -rf .venv/site && $(BIN)/python scripts/link_package.py .venv/site
	PYTHONPATH=.venv/site $(BIN)/lint-imports --no-cache

bench: .venv/all  ## time each command, on small and large inputs, beside decoding alone and YOLO26n
	$(BIN)/python benchmarks/real_footage.py
	$(BIN)/python benchmarks/scan.py
	$(BIN)/python benchmarks/telemetry.py
	$(BIN)/python benchmarks/page.py
	$(BIN)/python benchmarks/dataset.py
	-command -v nvidia-smi && $(BIN)/python benchmarks/gpu.py
	-for feeds in "1 1080 6" "4 1080 6" "16 360 6"; do $(BIN)/python benchmarks/live_latency.py $$feeds; done

model: .venv/all  ## retrain the bundled detector from the labelled sets under DATA (see docs/model.md)
	$(BIN)/python scripts/train_default_model.py $(DATA) out/model
	$(BIN)/python benchmarks/pod.py $(DATA) --fit --model out/model/default
	mv out/model/default/* models/weights/default/
	rm -rf out/holdout && mv out/model/holdout out/ && rm -r out/model

pins: $(BIN)/uv  ## pin every dependency afresh
	$(PIN) --all-extras --python-version 3.14 --output-file requirements.txt
	$(PIN) --extra train --extra dev --python-version 3.13 --output-file requirements-3.13.txt

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.txt uv

.venv/base: pyproject.toml setup.py requirements.txt | $(BIN)/uv
	$(INSTALL) .
	@touch $@

.venv/all: pyproject.toml setup.py requirements.txt | $(BIN)/uv
	$(INSTALL) '.[train,aws,gcp,kafka,dev]'
	@touch .venv/base $@

.venv/3.13/conda-meta: | .venv/all
	micromamba create --quiet --yes --prefix ./.venv/3.13 --channel conda-forge python=3.13

.venv/3.13/all: pyproject.toml setup.py requirements-3.13.txt | .venv/3.13/conda-meta
	$(BIN)/uv pip install --quiet --python .venv/3.13 --constraint requirements-3.13.txt --editable '.[train]' hypothesis pytest
	@touch $@
