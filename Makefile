PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: install demo test lint types

install: .venv/.base

.venv/.base: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) -e .
	touch $@

.venv/.extras: .venv/.base
	$(PIP) --no-compile -e ".[dev,lm,arviz,rl,cluster]"
	touch $@

demo: .venv/.base
	$(BIN)/ppl learn orchard --out out/demo/alone --overwrite
	$(BIN)/ppl learn orchard --out out/demo/advised --overwrite --advice-file out/demo/alone/advice.txt

# Two test processes fill two cores, so XLA gets one thread in each.
test: export JAX_COMPILATION_CACHE_DIR = $(CURDIR)/build/jax-cache
test: export PJRT_NPROC = 1
# The extras are installed uncompiled, so the modules that tests import must be allowed to keep their bytecode.
test: export PYTHONDONTWRITEBYTECODE =
test: .venv/.extras
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy does not follow the package's __path__, so it reads the subpackages through links.
types: .venv/.extras
	mkdir -p build/typing/ppl
	ln -sfn ../../../inference build/typing/ppl/inference
	ln -sfn ../../../models build/typing/ppl/models
	$(BIN)/mypy -p ppl -p ppl.inference -p ppl.models
