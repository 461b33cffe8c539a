# Each target first installs what it lacks: system packages with apt, and Python ones into build/venv.

BUILD ?= build
JOBS ?= $(shell nproc)
# ON makes a new build folder compile each source folder as one unit: faster from nothing, slower after an edit.
UNITY ?= OFF

VENV := $(BUILD)/venv
BIN := $(VENV)/bin
LLVM = $(file <$(BUILD)/llvm-version)
DIGITS := examples/digits
PROCESSOR := $(shell uname -m)
# The suites /1 and /2 emulate other processors' tables, which the real instruction sets make needless.
KERNEL_TESTS = --gtest_brief=1 --gtest_filter='-*/1:*/2:Gpu*:StandIn.*' $(ARGS)
FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard))
CPP_FILES = $(filter %.c %.cpp %.h,$(FILES))
SHELL_SCRIPTS = $(shell grep -lx '.!/bin/sh' $(filter scripts/% .ci/%,$(FILES)))
# Examples are checked one at a time, since their files may have the same names.
EXAMPLES = $(sort $(dir $(filter examples/%.py,$(FILES))))
PYTHON_SOURCES = $(filter-out examples/% tests/% python/tidemill/%,$(filter %.py,$(FILES)))
MYPY = MYPYPATH=$(BUILD)/python $(BIN)/mypy
WITH_PYTHON = -DTIDEMILL_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(BIN))/python
CONFIGURE = cmake -G Ninja -DLLVM_CONFIG=$$(command -v llvm-config-$(LLVM))
PIP_INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check $(addprefix -r ,$(filter %.txt,$^))
PYTEST = TIDEMILL=$(abspath $(BUILD))/tidemill $(BIN)/pytest

.PHONY: all bench bench-calls bench-models bench-shapes demo gpu-check wheel test test-all test-avx2 test-neon soak lint format clean everything
.DELETE_ON_ERROR:
.NOTPARALLEL:

all: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS) --target tidemill

demo: all
	cmake --build $(BUILD) -j $(JOBS) --target classify_digits
	$(BUILD)/tidemill run $(DIGITS)/model.mlir --weights $(DIGITS)/weights.safetensors \
	    --inputs $(DIGITS)/images.safetensors --expect $(DIGITS)/expected.safetensors
	$(BUILD)/classify_digits $(DIGITS)

# test-all adds the cases that take minutes and up to 24 GB of scratch space.
test: PYTEST_OPTIONS = -m 'not heavy' --numprocesses $(JOBS) --dist loadfile
test-all: $(VENV)/heavy test-avx2 test-neon
test test-all: everything
	XDG_CACHE_HOME=$(abspath $(BUILD))/cache ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(PYTEST) $(PYTEST_OPTIONS)

# The kernel tests with one instruction set: on this processor if it has it, and else under qemu-user.
test-avx2: export TIDEMILL_CPU = x86-64-v3
test-avx2: kernels-on-x86_64
test-neon: kernels-on-aarch64

kernels-on-$(PROCESSOR): everything
	$(BUILD)/tests/kernels_test $(KERNEL_TESTS)

kernels-on-%: export TIDEMILL_CROSS_PROCESSOR = $*
kernels-on-%: export TIDEMILL_CROSS_ROOT = $(abspath $(BUILD))/$*/root
kernels-on-%: $(BUILD)/%/unpacked
	cmake -G Ninja -B $(BUILD)/$* --toolchain cmake/cross.cmake -DCMAKE_CXX_COMPILER=clang++-$(LLVM) \
	    -DLLVM_CONFIG=$$TIDEMILL_CROSS_ROOT/usr/bin/llvm-config-$(LLVM) -DCMAKE_UNITY_BUILD=ON
	cmake --build $(BUILD)/$* -j $(JOBS) --target kernels_test
	qemu-$* -cpu max -L $$TIDEMILL_CROSS_ROOT $(BUILD)/$*/tests/kernels_test $(KERNEL_TESTS)

$(BUILD)/aarch64/unpacked: ARCHITECTURE = arm64
$(BUILD)/x86_64/unpacked: ARCHITECTURE = amd64
$(BUILD)/aarch64/unpacked $(BUILD)/x86_64/unpacked: $(BUILD)/llvm-version
	@mkdir -p $(@D)
	scripts/setup-system cross $(@D)/root $(ARCHITECTURE) > $@

# The long runs of docs/trust.md. FIRST_GRAPH=100000 goes on with new graphs.
FUZZ_SECONDS ?= 1800
GRAPHS ?= 100000
FIRST_GRAPH ?= 0
soak: export XDG_CACHE_HOME = $(abspath $(BUILD))/cache
soak: export TIDEMILL = $(abspath $(BUILD))/tidemill
soak: everything $(BUILD)/sanitizers.packages
	$(CONFIGURE) -B $(BUILD)/thread -DTIDEMILL_SANITIZE=thread -DCMAKE_UNITY_BUILD=ON
	cmake --build $(BUILD)/thread -j $(JOBS) --target api_test
	$(BUILD)/thread/tests/api_test --gtest_brief=1 --gtest_filter='-Leaks.*'
	$(CONFIGURE) -B $(BUILD)/fuzz -DTIDEMILL_SANITIZE=fuzz
	cmake --build $(BUILD)/fuzz -j $(JOBS) --target fuzz_readers
	PYTHONPATH=tests $(BIN)/python tests/fuzz/campaign.py $(BUILD)/fuzz/tests/fuzz/fuzz_readers $(BUILD)/corpora \
	    --seconds $(FUZZ_SECONDS)
	PYTHONPATH=tests $(BIN)/python tests/fuzz/run_corpora.py $(BUILD)/corpora
	TIDEMILL_GUARD_PAGES=after $(BUILD)/tests/kernels_test --gtest_brief=1
	TIDEMILL_FIRST_GRAPH=$(FIRST_GRAPH) TIDEMILL_RANDOM_GRAPHS=$(GRAPHS) $(BUILD)/tests/kernels_test --gtest_filter='RandomGraphs.*'

lint: $(BUILD)/with-python $(BUILD)/lint.packages
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	cmake --build $(BUILD) -j $(JOBS) --target tidemill_python
	$(MYPY) $(BUILD)/python/tidemill $(PYTHON_SOURCES)
	for example in $(EXAMPLES); do $(MYPY) $$example || exit; done
	$(BIN)/shellcheck $(SHELL_SCRIPTS)
	@echo clang-format; $(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(CONFIGURE) -B $(BUILD)/tidy $(WITH_PYTHON) -DCMAKE_UNITY_BUILD=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON > /dev/null
	run-clang-tidy-$(LLVM) -p $(BUILD)/tidy -j $(JOBS) -quiet -config-file .clang-tidy '^(?!.*nanobind)'
	clang-tidy-$(LLVM) --quiet $(filter %.c,$(FILES)) -- -Iinclude

gpu-check: all
	cmake --build $(BUILD) -j $(JOBS) --target kernels_test
	scripts/pack-gpu-check $(BUILD) dist/tidemill-gpu-check.tar.xz

wheel: $(VENV)/wheel
	PATH="$(abspath $(BIN)):$$PATH" scripts/build-wheel dist

# The peers take some 10 GB, so they are installed only for these. ARGS=--help lists the options.
bench: everything $(VENV)/peers $(BUILD)/zentorch/ready
	$(BIN)/python -m bench --build $(abspath $(BUILD)) $(ARGS)

bench-shapes: all $(VENV)/peers
	$(BIN)/python -m bench.shapes --build $(abspath $(BUILD)) $(ARGS)

bench-models: all $(VENV)/peers $(VENV)/heavy
	$(BIN)/python -m bench.models --build $(abspath $(BUILD)) torch $(BUILD)/models/torch $(ARGS)
	$(BIN)/python -m bench.models --build $(abspath $(BUILD)) coreml $(BUILD)/models/coreml $(ARGS)

# Each zentorch needs one version of PyTorch. Where it does not install, the benchmark says so and goes on.
$(BUILD)/zentorch/ready: bench/zentorch-requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $< && touch $@ || rm -rf $(@D)

bench-calls: everything
	PYTHONPATH=$(BUILD)/python $(BIN)/python -m bench.calls $(BUILD)/call_overhead

$(VENV)/heavy: $(wildcard tests/*/heavy-requirements.txt) $(VENV)/ready
$(VENV)/peers: bench/requirements.txt $(VENV)/ready
$(VENV)/wheel: scripts/wheel-requirements.txt $(VENV)/ready
$(VENV)/heavy $(VENV)/peers $(VENV)/wheel:
	$(PIP_INSTALL)
	@touch $@

format: $(VENV)/ready
	$(BIN)/ruff format
	@echo clang-format; $(BIN)/clang-format -i $(CPP_FILES)

clean:
	rm -rf $(BUILD)

everything: $(BUILD)/with-python
	cmake --build $(BUILD) -j $(JOBS)

$(BUILD)/llvm-version: scripts/setup-system
	@mkdir -p $(BUILD)
	scripts/setup-system build > $@

$(BUILD)/%.packages: $(BUILD)/llvm-version
	scripts/setup-system $* > $@

# From here on, Ninja runs CMake again whenever that is needed.
$(BUILD)/build.ninja: | $(BUILD)/llvm-version
	$(CONFIGURE) -B $(BUILD) -DCMAKE_UNITY_BUILD=$(UNITY)

$(BUILD)/with-python: $(VENV)/ready | $(BUILD)/build.ninja
	cmake -B $(BUILD) $(WITH_PYTHON)
	@touch $@

$(VENV)/ready: scripts/requirements.txt $(wildcard tests/*/requirements.txt) $(BUILD)/python.packages
	python3 -m venv $(VENV)
	$(PIP_INSTALL)
	@touch $@
