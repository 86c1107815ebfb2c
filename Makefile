# Every target sets up what it needs under .tools and .venv, from git, make and Python 3.11+ with pip.
# Unless PYTHON is given, the environments use the system's build of python3's version, if there is
# one and it is no pre-release. Such a build is optimised, and pyenv's default build is not.
ifndef PYTHON
PYTHON := python3
PYTHON_VERSION := $(shell python3 -c "import sysconfig; print(sysconfig.get_python_version())")
SYSTEM_PYTHON := $(shell /usr/bin/python$(PYTHON_VERSION) 2>/dev/null -c \
                 "import sys; sys.version_info.releaselevel == 'final' and print(sys.executable)")
endif
UV := .tools/bin/uv
NEW_VENV := $(UV) venv --quiet --allow-existing --python $(or $(SYSTEM_PYTHON),$(PYTHON))
BIN := .venv/bin
# glibc is told to use large pages and to keep freed memory, which avoids most page faults.
MALLOC := glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864:glibc.malloc.mmap_threshold=32000000
# Without bytecode, each of the tests' subprocesses would compile the package again.
# Four workers suit two cores, since many tests wait for servers and subprocesses.
# The workers take the groups of tests in the order that tests/conftest.py gives them.
PYTEST := PYTHONDONTWRITEBYTECODE= PYTHONNODEBUGRANGES=1 GLIBC_TUNABLES=$(MALLOC) \
          $(BIN)/pytest --numprocesses 4 --dist loadgroup --no-loadscope-reorder
LOCKED := --extra local --extra quantize --extra litellm --extra ray --extra audio --extra gepa --group dev

# uv does not read pip's settings, so hand it a mirror or a wheel folder if pip has one.
UV_SOURCES := $(if $(PIP_INDEX_URL),--default-index "$$PIP_INDEX_URL") \
              $(addprefix --find-links ,$(PIP_FIND_LINKS))
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: install sample test test-quick lint install-check benchmark reference lock

install: .venv/installed

test test-quick install-check benchmark: export HARNESS_NAMES_URL := off

# The tests compile the modules that they import, which are less than half of what is installed.
COMPILE := --compile-bytecode
test-quick: COMPILE :=

sample: install
	$(BIN)/harness eval --backend hf:HuggingFaceTB/SmolVLM-256M-Instruct --task sample

test:
	$(MAKE) --jobs 2 COMPILE= .venv/collected .tools/proxy/installed
	$(PYTEST)

test-quick: install
	$(PYTEST) --numprocesses 2 -m "not slow and not real_model"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: install
	$(BIN)/python -m tests.install_check $(UV) $(UV_SOURCES)

# Inspect gets an environment of its own, on the harness's Python. Run this on an idle machine.
benchmark: install
	$(UV) venv --quiet --clear --python $(BIN)/python .tools/inspect
	$(UV) pip install --quiet --python .tools/inspect $(UV_SOURCES) --compile-bytecode inspect-ai openai
	$(BIN)/python -m perf.defaults .tools/inspect/bin/inspect
	$(BIN)/python -m perf.beside_inspect .tools/inspect/bin/inspect
	$(BIN)/python -m perf.rate_limits
	$(BIN)/python -m perf.analyses
	$(BIN)/python -m perf.rescoring
	$(BIN)/python -m perf.reading
	$(BIN)/python -m perf.scale
	$(BIN)/python -m perf.reporting
	$(BIN)/python -m perf.exports
	$(BIN)/python -m perf.checklist

reference: install
	$(BIN)/python -m tests.docs.references

# Keeps the pins that still fit. The vllm extra is left out because it dictates its own torch.
lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" $(LOCKED) pyproject.toml -o requirements.lock

$(UV):
	$(PYTHON) -m pip install --quiet --upgrade --target .tools "uv>=0.9"

# The tests' gateway. It has an environment of its own, since it needs an older rich.
.tools/proxy/installed: | $(UV)
	$(NEW_VENV) .tools/proxy
	$(UV) pip install --quiet --python .tools/proxy $(UV_SOURCES) "litellm[proxy]==1.108.22"
	.tools/proxy/bin/python -m compileall -q .tools/proxy/lib/python*/site-packages/litellm
	touch $@

# Collecting the tests compiles their imports. Otherwise all the workers would do that at once.
.venv/collected: .venv/installed
	$(PYTEST) --numprocesses 0 --collect-only -qqq
	touch $@

# The package's version is in its __init__.py.
.venv/installed: pyproject.toml requirements.lock harness/__init__.py | $(UV)
	$(NEW_VENV) .venv
	$(UV) pip install --python .venv $(UV_SOURCES) $(COMPILE) \
		--constraints requirements.lock --requirements pyproject.toml $(LOCKED) --editable .
	touch $@
