# Each target makes the environment that it needs; Python 3.11+ and make are enough.
PYTHON ?= python3

.PHONY: demo test lint test-integrations test-versions bench

demo: .venv/.base
	.venv/bin/colds demo

test: .venv/.test
	.venv/bin/pytest -q -n auto --ignore tests/integration

lint: .venv/.test
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# Real frameworks and servers; several gigabytes to install.
test-integrations: .venv-integration/.ready
	.venv-integration/bin/pytest -q tests/integration

# The lowest dependency versions that pyproject.toml allows, and a newer Python.
NEWER_PYTHON ?= python3.13
test-versions: .venv/.test
	.venv/bin/uv venv -q --clear --python .venv/bin/python .venv-lowest
	.venv/bin/uv pip install -q --python .venv-lowest --resolution lowest-direct -e ".[audio,remote]" --group test
	.venv-lowest/bin/pytest -q -n auto --ignore tests/integration
	.venv/bin/uv venv -q --clear --python $(NEWER_PYTHON) .venv-newer
	.venv/bin/uv pip install -q --python .venv-newer -e ".[audio,remote]" --group test
	.venv-newer/bin/pytest -q -n auto --ignore tests/integration

bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks $(WORKLOADS)

.PRECIOUS: %/bin/python
%/bin/python:
	$(PYTHON) -m venv $*
	$*/bin/pip install -q "pip>=25.1"

.venv/.base: pyproject.toml | .venv/bin/python
	.venv/bin/pip install -q -e .
	touch $@

.venv/.test: pyproject.toml | .venv/bin/python
	.venv/bin/pip install -q -e ".[audio,remote]" --group test --group tools
	touch $@

.venv-%/.ready: pyproject.toml | .venv-%/bin/python
	.venv-$*/bin/pip install -q --no-compile -e ".[audio,remote,ray]" --group $*
	touch $@
