# Needs only Python 3.11 or later. Everything is installed in .venv.
PYTHON ?= python3
BIN := .venv/bin
ARM := .venv-arm
ON_ARM := EDGE_ORBM_ARM_PYTHON=$(CURDIR)/$(ARM)/bin/python

# With every core busy, BLAS threads would spend their time waiting for each other.
export OMP_NUM_THREADS = 1
export OPENBLAS_NUM_THREADS = 1

.PHONY: demo test lint kernels test-arm arm-kernels

demo: .venv/with-demo
	$(BIN)/edge-orbm demo

test: lint kernels
	$(BIN)/pytest -n 2 --dist worksteal $(PYTEST_OPTIONS)

lint: .venv/with-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Once, or each pytest worker would compile them for itself.
kernels: .venv/with-dev
	$(BIN)/edge-orbm compile

# On an emulated Raspberry Pi 4. Needs Debian 12 with qemu-user and binutils-aarch64-linux-gnu.
test-arm: arm-kernels kernels
	$(ON_ARM) $(BIN)/pytest tests/arm

arm-kernels: $(ARM)/ready
	NUMBA_CACHE_DIR=$(ARM)/kernels $(ARM)/bin/python -m edge_orbm compile

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "edge-orbm needs Python 3.11")'
	$(PYTHON) -m venv .venv

.venv/with-demo .venv/with-dev: .venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[$*]'
	touch $@

$(ARM)/ready: pyproject.toml .ci/arm-python
	.ci/arm-python $(ARM)
	touch $@
