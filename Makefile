# Every target does its own set-up. PYTHON=/path/to/python3 chooses the interpreter for a new .venv.
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt
# More workers than cores, since many tests wait for a timer or an election.
PARALLEL := --numprocesses 3
# It fails if a process is still there 30 s after the last test.
PYTEST := $(BIN)/python -m tests.support.leftovers 30 $(BIN)/python -m pytest $(PARALLEL)

# Tests start hundreds of Python processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-full k8s-test fuzz bench lint contracts promises constraints vendor

demo: .venv/.runtime
	$(BIN)/perdure demo

test: .venv/.dev servers
	$(PYTEST) -m "not full"

test-full: .venv/.models servers programs
	$(PYTEST) -m full

# In a real cluster, which KEEP=1 leaves running. docs/kubernetes.md says what it needs.
k8s-test: .venv/.dev
	$(BIN)/python -m tests.k8s test

# SECONDS for each target. TARGETS="shell api" chooses among them.
SECONDS := 60
fuzz: .venv/.fuzz servers
	PYTHONPATH=$(CURDIR)/.venv/fuzz $(BIN)/python -m tests.fuzz $(SECONDS) $(TARGETS)

# PARTS="race kill" chooses what to measure. docs/performance.md lists the parts.
bench: .venv/.dev
	$(BIN)/python -m benchmarks $(PARTS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python contracts/generate.py --check

contracts: .venv/.runtime
	$(BIN)/python contracts/generate.py

# Fetches the console's libraries, fonts and icons again. It needs npm.
vendor: .venv/.runtime
	$(BIN)/python .ci/vendor-console

# At a release. docs/promises.md says what it records.
promises: .venv/.dev servers
	$(BIN)/python -m tests.promises

# Pins the newest versions that pyproject.toml allows, in a venv that is then thrown away.
constraints:
	set -e; venv=$$(mktemp -d); trap 'rm -rf "$$venv"' EXIT; \
	sh .ci/make-venv "$$venv"; \
	"$$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile '.[dev,models]' 'torch==2.13.0'; \
	echo '# Written by `make constraints`.' > "$$venv/pins"; \
	"$$venv/bin/python" -m pip freeze --exclude perdure | sed 's/+cpu$$//' >> "$$venv/pins"; \
	cp "$$venv/pins" constraints.txt

# Ahead of pytest, which would hide a download's progress and count it against a test's time.
.PHONY: servers programs
servers: .venv/.runtime
	$(BIN)/python -m perdure_cli.servers

programs: .venv/.dev
	$(BIN)/python -m tests.support.mcp.programs
	$(BIN)/python -m tests.k8s.programs
	$(BIN)/python -m tests.support.tpm
	$(BIN)/python -m tests.support.everyday_programs
	$(BIN)/python -m tests.support.browser
	$(BIN)/perdure sandbox build

.venv/.runtime: pyproject.toml constraints.txt
	sh .ci/make-venv .venv
	@echo "Installing perdure and its dependencies in .venv."
	@# An older pip wraps each command in a script that takes 7 ms longer to start.
	$(INSTALL) --quiet 'pip>=25.2'
	$(INSTALL) --quiet --editable .
	touch $@

.venv/.dev: .venv/.runtime
	@echo "Installing the test and lint tools in .venv."
	$(INSTALL) --quiet --editable '.[dev]'
	touch $@

# Apart from the rest, or every stack that a test starts would load a model. PYTHONPATH brings it in.
.venv/.models: .venv/.runtime
	@echo "Installing perdure[models] in .venv/extra."
	rm -rf .venv/extra
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	print(*project["optional-dependencies"]["models"], sep="\n")' > .venv/extra.txt
	$(INSTALL) --quiet --no-compile --no-warn-conflicts --target .venv/extra -r .venv/extra.txt
	touch $@

# Apart too, so that `make test` neither installs them nor loads their pytest plugin.
.venv/.fuzz: .venv/.dev tests/fuzz/requirements.txt
	@echo "Installing atheris and schemathesis in .venv/fuzz."
	rm -rf .venv/fuzz
	$(INSTALL) --quiet --no-deps --target .venv/fuzz -r tests/fuzz/requirements.txt
	touch $@
