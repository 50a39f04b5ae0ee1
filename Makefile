# Sets up .venv, then calls the commands that also work without make.
PYTHON ?= python3
PROFILE ?= quick
BIN := .venv/bin
UV := $(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# uv leaves Python to compile each module when it is first imported, which must then be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: book status lab from-lab test lint install constraints clean

book: .venv/book
	$(BIN)/latentscale build --profile "$(PROFILE)"

status: .venv/book
	$(BIN)/latentscale status --profile "$(PROFILE)"

lab: .venv/lab
	$(BIN)/latentscale notebooks --profile "$(PROFILE)"
	$(BIN)/python -m jupyterlab --LabApp.default_url=/lab/tree/notebooks/contents.ipynb $(LAB_OPTIONS)

from-lab: .venv/book
	$(BIN)/latentscale notebooks --to-book
	$(BIN)/latentscale build --profile "$(PROFILE)"

test: .venv/dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=auto --dist=worksteal

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: .venv/dev
	$(UV) --compile-bytecode uv

# uv is several times as fast as pip, but does not read pip's settings, such as a mirror. The
# numerical kernels are compiled in the background, while the next command is starting.
.venv/book .venv/dev .venv/lab: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	{ $(PIP) --constraint constraints.txt uv && $(UV) --constraint constraints.txt --editable ".[book,$(@F)]"; } \
		|| $(PIP) --constraint constraints.txt --editable ".[book,$(@F)]"
	$(BIN)/python -m latentscale.estimators.warm_up ordinal > /dev/null 2>&1 &
	touch .venv/book $@

# Pin the newest versions that pyproject.toml allows. A later soupsieve refuses Python 3.11.0 to 3.11.4.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --editable ".[book,dev,lab]" "soupsieve<3" uv
	echo "# The versions that the book is built with. Regenerate with: make constraints" > constraints.txt
	build/pins/bin/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools >> constraints.txt
	rm -rf build/pins

# Stored results stay: they are in results/.
clean:
	rm -rf _build build dist
