PYTHON ?= python3
VENV ?= .venv
# Where torch comes from, such as https://download.pytorch.org/whl/cpu. Empty: pip's own index.
TORCH_INDEX ?=
# Which torch, such as torch==2.9.1 or the path of a wheel. Empty: the one in requirements-torch.txt, which has no
# wheel for Intel Macs.
TORCH_PIN ?=

# Which tests to run, as pytest's -k. The costliest LDA cases at scale add two minutes; TESTS= runs them too.
TESTS ?= not (at_scale and (lda-5 or lda-20 and twin))

BIN := $(VENV)/bin
RUNNABLE := $(VENV)/.runnable
READY := $(VENV)/.ready
# Choosing another torch names another stamp, which replaces the installed torch.
CHOICE := $(TORCH_INDEX)$(TORCH_PIN)
TORCH := $(VENV)/.torch$(if $(CHOICE),-$(firstword $(shell echo '$(CHOICE)' | cksum)))
INSTALL := $(BIN)/pip install --quiet --constraint $(VENV)/.torch --editable
# A benchmark fails if it misses a target. The next ones are run all the same.
MEASURE := -$(BIN)/python

.PHONY: verify test lint figures catalogue bench recovery accuracy baselines study lowest install clean

verify: $(RUNNABLE)
	$(BIN)/topic-verify run

# The tests start many interpreters, which are quicker with bytecode even where the environment turns it off.
test: $(READY)
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal -k '$(TESTS)'

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

figures: $(RUNNABLE)
	$(BIN)/topic-verify figures

catalogue: $(RUNNABLE)
	$(BIN)/python benchmarks/catalogue.py

bench: $(RUNNABLE)
	$(INSTALL) '.[bench]'
	$(MEASURE) benchmarks/exact_speed.py
	$(MEASURE) benchmarks/exact_scaling.py
	$(MEASURE) benchmarks/bracket.py
	$(MEASURE) benchmarks/scale.py
	$(MEASURE) benchmarks/first_command.py
	$(MEASURE) benchmarks/sweep_speed.py $(if $(RELEASE),--release $(RELEASE))
	$(MEASURE) benchmarks/proof_speed.py
	$(MEASURE) benchmarks/figure_speed.py
	$(MEASURE) benchmarks/critic_speed.py

recovery: $(RUNNABLE)
	$(BIN)/topic-verify recover --out recovery
	cp recovery/results.csv figures/recovery.csv
	cp recovery/recovery.png recovery/recovery.pdf figures

accuracy: $(RUNNABLE)
	$(MEASURE) benchmarks/critic_accuracy.py
	$(MEASURE) benchmarks/calibration.py 15
	$(MEASURE) benchmarks/decided.py

# This rewrites the figures that the package stores for `verify.baselines`.
baselines: $(RUNNABLE)
	$(BIN)/python benchmarks/task_baselines.py

# The corpus is not in the repository, so TRAIN and TEST name its two files.
study: $(RUNNABLE)
	$(if $(and $(TRAIN),$(TEST)),,$(error name the corpus: make study TRAIN=train.csv TEST=test.csv))
	$(INSTALL) '.[study]'
	$(BIN)/topic-verify study '$(TRAIN)' '$(TEST)' --out study
	$(BIN)/python benchmarks/study_speed.py '$(TRAIN)' '$(TEST)'

lowest:
	PYTHON='$(PYTHON)' .ci/lowest

install: $(READY)

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv $(VENV)

# The stamp .torch holds the version that was installed, so that later installs leave it alone.
$(TORCH): requirements-torch.txt | $(BIN)/pip
	$(if $(TORCH_INDEX),$(BIN)/pip uninstall --yes torch)
	rm -f $(VENV)/.torch*
	$(BIN)/pip install $(if $(TORCH_PIN),'$(TORCH_PIN)',-r $<) $(if $(TORCH_INDEX),--index-url '$(TORCH_INDEX)')
	$(BIN)/pip list --format freeze | grep '^torch==' | tee $@ $(VENV)/.torch

$(RUNNABLE): pyproject.toml $(TORCH)
	$(INSTALL) .
	touch $@

$(READY): pyproject.toml $(TORCH)
	$(INSTALL) '.[dev]'
	touch $@ $(RUNNABLE)
