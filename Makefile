PYTHON ?= python3
VENV ?= .venv
# Where torch comes from, such as https://download.pytorch.org/whl/cpu. Empty: pip's own index.
TORCH_INDEX ?=

BIN := $(VENV)/bin
READY := $(VENV)/.ready
# Naming another index names another stamp, which replaces the installed torch.
TORCH := $(VENV)/.torch$(if $(TORCH_INDEX),-$(firstword $(shell echo '$(TORCH_INDEX)' | cksum)))

.PHONY: verify test lint figures catalogue bench recovery accuracy install clean

verify: $(READY)
	$(BIN)/topic-verify run

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

figures: $(READY)
	$(BIN)/topic-verify figures

catalogue: $(READY)
	$(BIN)/python benchmarks/catalogue.py

bench: $(READY)
	$(BIN)/pip install --quiet --constraint requirements-torch.txt --editable '.[bench]'
	$(BIN)/python benchmarks/exact_speed.py
	$(BIN)/python benchmarks/exact_scaling.py
	$(BIN)/python benchmarks/sweep_speed.py
	$(BIN)/python benchmarks/critic_speed.py

recovery: $(READY)
	$(BIN)/topic-verify recover --out recovery
	cp recovery/results.csv figures/recovery.csv
	cp recovery/recovery.png recovery/recovery.pdf figures

accuracy: $(READY)
	$(BIN)/python benchmarks/critic_accuracy.py

install: $(READY)

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(TORCH): requirements-torch.txt | $(BIN)/pip
	$(if $(TORCH_INDEX),rm -f $(VENV)/.torch* && $(BIN)/pip uninstall --yes torch)
	$(BIN)/pip install -r requirements-torch.txt $(if $(TORCH_INDEX),--index-url '$(TORCH_INDEX)')
	touch $@ $(VENV)/.torch

$(READY): pyproject.toml $(TORCH)
	$(BIN)/pip install --quiet --constraint requirements-torch.txt --editable '.[dev]'
	touch $@
