PYTHON ?= python3
BIN := .venv/bin
# Packages are installed uncompiled. Without a cache, each of Ray's processes compiles them anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test quick lint pytest install browser jspsych

run: install
	$(BIN)/python -m search.run spaces/crowdste.yaml

test:
	$(MAKE) --no-print-directory --jobs 2 install browser jspsych
	$(MAKE) --no-print-directory --jobs 2 lint pytest

quick:
	TRIPLETUNE_QUICK=1 $(MAKE) --no-print-directory test PYTEST='-m "not slow"'

# Three processes keep two cores busy, as the tests on Ray often wait.
pytest: install browser jspsych
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# For the tests of the report and the task page. Only root can install it; for others they skip.
browser:
	@command -v "$${TRIPLETUNE_BROWSER:-chromium}" >/dev/null || [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null || \
	{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null; }

# The tests serve this in place of the task page's CDN. Without npm, they skip and say why.
JSPSYCH = $(shell grep -o 'jspsych@[0-9.]*' search/collection/site/assets/index.html)
jspsych:
	@[ -f .venv/$(subst @,-,$(JSPSYCH)).tgz ] || ! command -v npm >/dev/null || \
	{ mkdir -p .venv && npm pack --loglevel error --pack-destination .venv $(JSPSYCH); }

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "tripletune needs Python 3.11 to 3.14: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	$(BIN)/python -m trainables.crowdste.packs & $(BIN)/python -m trainables.bayes.training && wait $$!  # They compile.
	touch $@
