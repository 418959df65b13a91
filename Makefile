PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-oldest lint types browser

run: .venv/installed
	$(BIN)/streamlit run app/main.py

test: .venv/installed-dev browser
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The same tests with the oldest release of each dependency that pyproject.toml allows.
test-oldest: .venv/installed-dev browser
	$(BIN)/uv venv --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --python .venv/oldest --resolution lowest-direct -e .
	$(BIN)/uv pip install --python .venv/oldest -e ".[dev]"
	.venv/oldest/bin/pytest

lint: types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	npm run --silent lint

# The JavaScript's types of the routes, from their annotations in Python.
types: .venv/installed-dev node_modules/.installed
	$(BIN)/python -m tests.support.route_schema \
	| node_modules/.bin/json2ts --no-additionalProperties > assets/web/routes.d.ts

# A Chromium that is already there; else Debian's, for root; else Playwright's own.
browser: .venv/installed-dev
	@$(BIN)/python -c "from tests.support.browser import find_chromium as f; raise SystemExit(not f())" \
	|| { [ "$$(id -u)" = 0 ] && command -v apt-get && apt-get update && apt-get install -y chromium; } \
	|| $(BIN)/playwright install chromium

node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/installed
