# Sets up .venv, then calls the commands that also work without make.
PYTHON ?= python3
PROFILE ?= quick
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: book lab test lint install constraints clean

book: $(INSTALLED)
	$(BIN)/latentscale build --profile "$(PROFILE)"

lab: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[book,lab]"
	$(BIN)/latentscale notebooks --profile "$(PROFILE)"
	$(BIN)/python -m jupyterlab notebooks $(LAB_OPTIONS)

test: $(INSTALLED)
	$(BIN)/python -m pytest

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[book,dev]"
	touch $@

# Pin the newest versions that pyproject.toml allows. A later soupsieve refuses Python 3.11.0 to 3.11.4.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --editable ".[book,dev,lab]" "soupsieve<3"
	echo "# The versions that the book is built with. Regenerate with: make constraints" > constraints.txt
	build/pins/bin/python -m pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools >> constraints.txt
	rm -rf build/pins

# Stored results stay: they are in results/.
clean:
	rm -rf _build build dist
