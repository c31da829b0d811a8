PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV ?= $(BIN)/uv
FLOORS_VENV ?= $(VENV)/floors

.PHONY: space demo test quick floors lint docs results bench real
.PRECIOUS: $(VENV)/.with-%

# Solve and grade the sample set, then let the baselines play it live and print their board.
demo: $(VENV)/.core
	@rm -rf $(VENV)/demo && mkdir $(VENV)/demo
	$(BIN)/floodgate solve flood-v1-sample --json > $(VENV)/demo/plans.jsonl
	$(BIN)/floodgate grade $(VENV)/demo/plans.jsonl
	$(BIN)/floodgate run --tasks flood-v1-sample --agent baselines --jobs 2 --out $(VENV)/demo/runs

test: $(VENV)/.with-dev
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

quick: $(VENV)/.with-dev
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal -m 'not (browser or dask or notebooks or memory or slow)'

# Run the tests on the oldest Python and the lowest direct dependencies that pyproject.toml allows.
# TESTS=... chooses some of them.
floors: TESTS ?= -n auto --maxprocesses 8 --dist worksteal
floors: | $(UV)
	$(UV) venv --quiet --clear --seed --python 3.11 $(FLOORS_VENV)
	$(UV) pip install --quiet --python $(FLOORS_VENV) --resolution lowest-direct --upgrade -e '.[dev,bench]'
	$(FLOORS_VENV)/bin/pytest -q $(TESTS)

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.with-docs
	$(BIN)/mkdocs build

# Grade the table of results again.
results: $(VENV)/.core
	$(BIN)/floodgate results

bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks

# Fetch the agencies' record, and build the 24 tasks from it in real/.
# FETCH='--fill-hours 14' passes options to the first step.
real: $(VENV)/.with-data
	$(BIN)/floodgate fetch --basin data/basin.json --from 2025-02-05 --to 2025-04-20 --keep-gaps --out real $(FETCH)
	$(BIN)/python -m floodgate.cumberland real real

# Lay the last commit out in build/space as `openenv push` wants it.
space:
	rm -rf build/space && mkdir -p build/space
	git archive HEAD Dockerfile LICENSE openenv.yaml pyproject.toml data floodgate floodgate_taskset oracle scoring sim tasks | tar -x -C build/space
	git archive HEAD:space | tar -x -C build/space

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet 'uv>=0.8'

# Each stamp records that the project, or one of its extras, is installed.
$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	@touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e '.[$*]'
	@touch $@
