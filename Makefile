# Every target sets up what it needs in $(VENV), from Python 3.10 or later and a C++17 compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Most of the frameworks' modules are never imported: Python compiles and caches those that are.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE

NATIVE := $(shell find framework kernels op_host sim -name '*.h' -o -name '*.cpp' -o -name '*.asc' -o -name '*.cu')
CXX_FILES := $(NATIVE) $(wildcard benchmarks/*/*/*.h benchmarks/*/*/*.cpp tests/*/*.h tests/*/*/*.h tests/*/*.cpp tests/*/*.asc examples/*.cpp ops/jumar/_custom/template/ascend/*)
BUILD_INPUTS := $(NATIVE) pyproject.toml setup.py CMakeLists.txt $(wildcard */CMakeLists.txt kernels/*/CMakeLists.txt)
SUITES := $(BIN)/python -m tests.suites
BENCH ?= --dtype bfloat16
# The cache is that of the tests, so that the kernels are built once.
ON_GPU = PATH="$(dir $(shell command -v $(PYTHON))):$$PATH" PYTHONPATH="$(CURDIR)/build/gpu" \
	JUMAR_CACHE_DIR="$(CURDIR)/build/缓存 cache" HF_HUB_OFFLINE=1 PYTHONUNBUFFERED=1 $(PYTHON)
GPU_STEPS := check swap models bench accuracy compile
GPU_SUITE = $(ON_GPU) -m tests.suites
GPU_BENCH = $(ON_GPU) -m jumar bench --device cuda

.PHONY: demo test test-full test-stacks campaign faults generate lint format bench model gpu clean

demo: $(VENV)/demo-ready
	$(BIN)/python examples/language_model.py
	$(BIN)/python examples/sentiment.py

# The native build and the installation of the frameworks take minutes each, so they run at once.
test:
	@$(MAKE) --no-print-directory -j2 $(VENV)/dev-ready lint $(VENV)/npu $(VENV)/nvcc
	$(SUITES) --quick

test-full: test
	$(SUITES) --slow

# This runs one suite of tests/support/suite_table.py, as in `make test-numpy ARGS='-k matmul'`.
test-%: $(VENV)/dev-ready $(VENV)/npu $(VENV)/nvcc
	$(SUITES) $* $(or $(ARGS),-q -m 'not slow')

# STACKS may name some of those in tests/stacks/table.py.
test-stacks: $(VENV)/build-tools
	$(BIN)/python tests/stacks/run.py $(STACKS)

campaign: $(VENV)/dev-ready
	$(BIN)/python -m tests.stress.campaign
	$(BIN)/python -m tests.stress.linear_losses

faults: $(VENV)/dev-ready
	$(BIN)/python -m tests.stress.planted_faults

generate: $(VENV)/dev-packages
	PYTHONPATH=ops $(BIN)/python -m codegen

lint: $(VENV)/dev-packages
	PYTHONPATH=ops $(BIN)/python -m codegen --check
	PYTHONPATH=ops $(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: $(VENV)/dev-packages
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CXX_FILES)

bench: $(VENV)/dev-ready
	$(BIN)/python benchmarks/cpu_report.py

model: $(VENV)/dev-ready
	PYTHONPATH=benchmarks $(BIN)/python benchmarks/ascend/report.py

# The steps come in order of how much they tell, and a failed one does not stop the rest.
gpu: gpu-build
	@$(MAKE) --no-print-directory --keep-going -j1 $(addprefix gpu-,$(GPU_STEPS))

# Each step may be asked for alone, as in `make gpu-swap`, and ends within ten minutes.
gpu-%:
	timeout --foreground --kill-after=10 570 $(MAKE) --no-print-directory on-gpu-$*

# It uses the packages that $(PYTHON) already has, so that it needs no network.
build/gpu/installed: $(BUILD_INPUTS) $(shell find ops -name '*.py')
	$(ON_GPU) -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade --target $(@D) .
	touch $@

on-gpu-build: build/gpu/installed
	$(ON_GPU) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no GPU")'
	$(ON_GPU) -m jumar build cuda

on-gpu-check: on-gpu-build
	$(ON_GPU) -m jumar check --device cuda

on-gpu-swap: on-gpu-build
	$(GPU_SUITE) gpu-features -q -n 2 --dist loadfile

on-gpu-models: on-gpu-build
	$(ON_GPU) benchmarks/whole_models.py --device cuda --random-weights --mode eager

on-gpu-bench: on-gpu-build
	$(GPU_BENCH) --peer eager --dtype bfloat16
	$(GPU_BENCH) --peer eager --dtype bfloat16 --backward
	$(GPU_BENCH) layer_norm 8192x4096 8x131072 --peer eager --dtype bfloat16
	$(GPU_BENCH) add_rms_norm 8192x4096 --peer eager --dtype bfloat16

on-gpu-accuracy: on-gpu-build
	$(GPU_SUITE) gpu-accuracy -q -n 7 --dist loadfile

on-gpu-compile: on-gpu-build
	$(GPU_BENCH) $(BENCH)

clean:
	rm -rf $(VENV) build ops/jumar.egg-info ops/jumar/*.so ops/jumar/*.a ops/jumar/_bridge

$(VENV)/pip:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'pip>=26.3'
	touch $@

$(VENV)/demo-ready: $(BUILD_INPUTS) | $(VENV)/pip
	$(INSTALL) -e '.[demo]' torch==2.13.0
	touch $@

$(VENV)/dev-ready: $(VENV)/dev-packages $(VENV)/dev-build
	touch $@ $(VENV)/demo-ready

$(VENV)/build-tools: pyproject.toml | $(VENV)/pip
	$(INSTALL) 'setuptools>=77' 'pybind11>=2.13' 'cmake>=3.24' ninja
	touch $@

$(VENV)/dev-packages: pyproject.toml | $(VENV)/build-tools
	$(INSTALL) --only-deps '.[dev]'
	touch $@

# With tools that stay, so that the next build, and the tests' wheel, compile only what has changed.
$(VENV)/dev-build: $(BUILD_INPUTS) | $(VENV)/build-tools
	PATH="$(abspath $(BIN)):$$PATH" CMAKE_ARGS=-DJUMAR_WARNINGS_AS_ERRORS=ON $(INSTALL) --no-build-isolation --no-deps -e .
	touch $@

# Apart from the rest, because without CANN it would make `import torch` fail.
$(VENV)/npu: | $(VENV)/pip
	$(INSTALL) --no-deps --target $@ torch_npu==2.13.0

$(VENV)/nvcc: | $(VENV)/dev-packages
	command -v nvcc >/dev/null || $(INSTALL) 'cuda-toolkit[nvcc,nvvm,crt,cudart,cccl]==13.0.*'
	touch $@
