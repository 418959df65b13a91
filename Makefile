PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-oldest lint types browser debian-browser

run: .venv/installed
	$(BIN)/streamlit run app/main.py

test: .venv/installed-dev browser
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The same tests with the oldest release of each dependency that pyproject.toml allows.
test-oldest: .venv/installed-dev browser
	$(BIN)/uv venv --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --python .venv/oldest --resolution lowest-direct -e .
	$(BIN)/uv pip install --python .venv/oldest -e ".[dev]"
	.venv/oldest/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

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

# Debian's Chromium, for root; else one that is already there; else Playwright's own.
browser: .venv/installed-dev debian-browser
	@$(BIN)/python -c "from tests.support.browser import find_chromium as f; raise SystemExit(not f())" \
	|| $(BIN)/playwright install chromium

debian-browser:
	-@[ -n "$$ECBM_BROWSER" ] || command -v chromium-headless-shell || [ "$$(id -u)" != 0 ] \
	|| { apt-get update && apt-get install -y --no-install-recommends chromium-headless-shell fonts-liberation; }

node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

# pip would compile on one core. Like pip, this passes over files that are for a later Python.
.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --no-compile -e ".[dev]"
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib || true
	touch $@ .venv/installed
