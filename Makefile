BIN := .venv/bin
# Where uv is not on PATH, the first target installs it into a private virtual environment.
UV := $(or $(shell command -v uv),.venv-uv/bin/uv)
PRIVATE_UV := $(filter .venv-uv/bin/uv,$(UV))
BIOME := @biomejs/biome@2.6.13

# Without cached bytecode, every subprocess of the tests would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast lint docs benchmark check-install

demo: .venv/.core
	$(BIN)/tailcast demo

test: .venv/.dev
	$(BIN)/pytest -n auto

# loadfile builds each module-scoped fixture in only one worker.
test-fast: .venv/.dev
	$(BIN)/pytest -n auto --dist loadfile --fast

lint: .venv/.dev docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes $(BIOME) ci

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

benchmark: .venv/.bench
	$(BIN)/python -m benchmarks

check-install: | $(BIN)/python $(PRIVATE_UV)
	PATH="$$PATH:$(CURDIR)/.venv-uv/bin" $(BIN)/python scripts/check_install.py $(CHECKS)

# From /, because here pyenv's python3 fails unless pyenv has the version in .python-version.
.venv-uv/bin/uv:
	cd / && python3 -m venv '$(CURDIR)/.venv-uv'
	.venv-uv/bin/python -m pip install --quiet uv

# If uv can neither find nor download the version in .python-version, any supported one is used.
# --seed installs pip, so that `pip install` in the activated environment installs into it.
$(BIN)/python: | $(PRIVATE_UV)
	'$(UV)' venv --quiet --seed || '$(UV)' venv --seed --python '>=3.14'

# One stamp file for each set of packages: core, or the name of an extra.
.venv/.core .venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python $(PRIVATE_UV)
	'$(UV)' pip install --quiet --python .venv --compile-bytecode --editable '.$(filter-out [core],[$*])'
	$(BIN)/python -m compileall -q src
	touch $@
