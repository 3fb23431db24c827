# Each target builds what it needs in .venv, with the versions in requirements.lock.

PYTHON ?= python3
# Most of the tests' time is waiting, so more workers than cores pay off.
WORKERS ?= 4

# The tests upgrade a cluster of this commit.
LAST_RELEASE := c56fc11

PURE := model state protocol runner core formats
DAEMON_TESTS := cli/test_dev.py cli/test_main.py cli/test_config_file.py server/test_tls.py
NODE_TESTS := keeper resolver node/test_agent.py node/test_pulls.py node/tasks node/link \
	node/drivers/test_task_exec.py node/drivers/test_container_life.py node/network/test_kernel.py

BIN := .venv/bin
UV := .venv/conda/bin/uv --quiet
PIP_FLAGS := --quiet --disable-pip-version-check -c requirements.lock
INSTALL := $(BIN)/python -m pip install $(PIP_FLAGS)
# Where the machine allows it, each test worker gets a network and a process table of its own.
ISOLATED = $(shell tests/isolated true 2>/dev/null && echo tests/isolated)
# An agent that root runs changes its machine's network, so root's tests run isolated or fail.
AS_ROOT := $(if $(filter 0,$(shell id -u)),tests/isolated)

.PHONY: demo quick test chaos bench lint install last-release real-programs lock bytecode \
	machine oldest newest

demo: .venv/installed-roost
	@exec $(BIN)/roost dev examples/web.nomad.hcl

# The tests that need no cluster, no root and no other program.
quick: lint .venv/installed-test
	$(BIN)/pytest -q -n $(WORKERS) -m 'not needs_nomad' $(addprefix tests/,$(PURE)) $(ARGS)

# Files run in the order of their names, so the slow ones of tests/conformance are not left to last.
test: .venv/installed-test bytecode
	PATH="$(CURDIR)/$(BIN):$$PATH:$(CURDIR)/.peers/bin" $(AS_ROOT) $(BIN)/pytest \
		--dist loadfile --no-loadscope-reorder \
		--tx '$(WORKERS)*popen//python=$(strip $(ISOLATED) $(BIN)/python)' $(ARGS)

bench: .venv/installed-bench bytecode
	@env -u PYTHONDONTWRITEBYTECODE PATH="$$PATH:$(CURDIR)/.peers/bin" \
		$(BIN)/python -m bench.versus $(ARGS)

chaos: .venv/installed-test bytecode
	PATH="$$PATH:$(CURDIR)/.peers/bin" tests/isolated $(BIN)/python -m tests.chaos.run $(ARGS)

# Needs root, QEMU and mmdebstrap. The tests depend on each other, so they stop at the first failure.
machine: .venv/machine/disk.img
	tests/isolated $(BIN)/pytest -x tests/machine/life_of_a_cluster.py $(ARGS)

.venv/machine/disk.img: .venv/installed-test docs/guides/set-up-a-cluster.md \
		$(shell find src tests/machine/image.py -type f ! -name '*.pyc')
	$(BIN)/python -m tests.machine.image

# The quick tests start no daemon and see no error as a user does, so DAEMON_TESTS join in.
oldest: .venv/oldest/installed
	PATH="$(CURDIR)/.venv/oldest/bin:$$PATH" $(ISOLATED) .venv/oldest/bin/pytest -q -n $(WORKERS) \
		-m 'not needs_nomad' $(addprefix tests/,$(PURE) $(DAEMON_TESTS)) $(ARGS)

newest: .venv/newest/installed
	PATH="$(CURDIR)/.venv/newest/bin:$$PATH" $(AS_ROOT) .venv/newest/bin/python -m pytest -q \
		--dist loadfile --tx '$(WORKERS)*popen//python=$(strip $(ISOLATED) .venv/newest/bin/python)' \
		$(addprefix tests/,$(NODE_TESTS)) $(ARGS)

.venv/oldest/installed: pyproject.toml .venv/conda/bin/uv
	$(UV) venv --clear --python $(BIN)/python $(@D)
	$(UV) pip install --python $(@D) --resolution lowest-direct --only-binary :all: -r pyproject.toml
	$(UV) pip install --python $(@D) -c requirements.lock hypothesis pytest pytest-xdist
	$(UV) pip install --python $(@D) --no-deps -e .
	@touch $@

.venv/newest/installed: pyproject.toml requirements.lock .venv/conda/bin/uv
	$(UV) venv --clear --python .venv/conda/bin/python $(@D)
	$(UV) pip install --python $(@D) -c requirements.lock -e . hypothesis pytest pytest-xdist
	@touch $@

.venv/conda/bin/uv: | $(BIN)/pip
	micromamba create -q -y -p "$(CURDIR)/.venv/conda" --override-channels -c conda-forge python uv

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed-test .venv/installed-lint

# From the repository's history, with the versions that it had locked.
last-release: .venv/$(LAST_RELEASE)/bin/roost
	ln -sf ../$(LAST_RELEASE)/bin/roost $(BIN)/roost-last-release

.venv/$(LAST_RELEASE)/bin/roost: | $(BIN)/pip
	$(PYTHON) -m venv .venv/$(LAST_RELEASE)
	git archive --prefix=source/ $(LAST_RELEASE) | tar -x -C .venv/$(LAST_RELEASE)
	cd .venv/$(LAST_RELEASE)/source && ../bin/python -m pip install $(PIP_FLAGS) .

# Needs micromamba. The tests make images of these.
real-programs: .venv/real-programs/bin/postgres

.venv/real-programs/bin/postgres: | $(BIN)/pip
	micromamba create -q -y -p "$(CURDIR)/.venv/real-programs" -c conda-forge postgresql=18 \
		nginx=1.31 redis-server=8 python=3.11 flask=3 gunicorn=25 psycopg2=2 redis-py=7

# An installed Roost has it. Where Python may not write it, every process would compile the source.
bytecode: | $(BIN)/pip
	@$(BIN)/python -m compileall -q src

# Needs uv. It keeps the pinned versions that still fit; ARGS=--upgrade takes the newest.
lock:
	uv pip compile pyproject.toml --quiet --universal --all-extras --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Roost needs Python 3.11 or newer: set PYTHON to one." \
		if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed-roost: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

.venv/installed-%: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) -e '.[$*]'
	@touch $@ .venv/installed-roost
