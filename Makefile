# Every target sets up what it needs in $(VENV), from Python 3.10 or later and a C++17 compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Most of the frameworks' modules are never imported: Python compiles and caches those that are.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

NATIVE := $(shell find framework kernels op_host sim -name '*.h' -o -name '*.cpp' -o -name '*.asc')
CXX_FILES := $(NATIVE) $(wildcard tests/native/*.h tests/*/*.cpp tests/*/*.asc examples/*.cpp)
BUILD_INPUTS := $(NATIVE) pyproject.toml setup.py CMakeLists.txt $(wildcard */CMakeLists.txt kernels/*/CMakeLists.txt)
# Idle OpenMP threads would spin on the core that the other worker needs.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-full lint format bench clean

demo: $(VENV)/demo-ready
	$(BIN)/python examples/sentiment.py

test: lint $(VENV)/npu
	$(PYTEST) -m 'not slow'

test-full: test
	$(BIN)/pytest -q -m slow

lint: $(VENV)/dev-ready
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: $(VENV)/dev-ready
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CXX_FILES)

bench: $(VENV)/dev-ready
	$(BIN)/jumar bench --full --plot docs/speed.png
	$(BIN)/python benchmarks/simulator_speed.py
	$(BIN)/python benchmarks/whole_models.py

clean:
	rm -rf $(VENV) build ops/jumar.egg-info ops/jumar/*.so ops/jumar/*.a ops/jumar/_bridge

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/demo-ready: $(BUILD_INPUTS) | $(BIN)/python
	$(INSTALL) -e '.[demo]'
	touch $@

$(VENV)/dev-ready: $(BUILD_INPUTS) | $(BIN)/python
	CMAKE_ARGS=-DJUMAR_WARNINGS_AS_ERRORS=ON $(INSTALL) -e '.[dev]'
	touch $@ $(VENV)/demo-ready

# Apart from the rest, because without CANN it would make `import torch` fail.
$(VENV)/npu: | $(BIN)/python
	$(INSTALL) --no-deps --target $@ torch_npu==2.13.0
