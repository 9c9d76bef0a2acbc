PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

# The set-up compiles nothing in advance. Without cached bytecode, each start would take seconds longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench setup system-packages

demo: setup
	$(BIN)/prereg demo

# Two processes of one thread each finish sooner than one of two.
test: setup lint
	@command -v pdfsig >/dev/null && command -v openssl >/dev/null || { echo "The tests need pdfsig and \
	openssl. Debian, Ubuntu: apt-get install poppler-utils openssl. macOS: brew install poppler openssl"; exit 1; }
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: setup
	$(BIN)/python -m benchmarks.sampling $(ARGS)

setup: $(READY)
	@$(BIN)/python -c "import sys, prereg.reporting as r; sys.excepthook = lambda _, e, __: print(e); r.check_renderer()"

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'prereg needs Python 3.11 or later: \
	run make PYTHON=python3.11')"
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev,cluster,quantized]"
	touch $@

# Debian and Ubuntu, as root: Pango and fonts for the PDF, and the tools that the tests check it with.
system-packages:
	apt-get update -qq
	apt-get install -y -qq libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core \
		fonts-noto-cjk fonts-noto-color-emoji poppler-utils openssl
