# Each target first installs what it lacks: system packages with apt, and Python ones into build/venv.

BUILD ?= build
JOBS ?= $(shell nproc)

VENV := $(BUILD)/venv
BIN := $(VENV)/bin
LLVM = $(file <$(BUILD)/llvm-version)
DIGITS := examples/digits
CPP_FILES = $(shell find include src tests examples bench -name '*.cpp' -o -name '*.h')
PYTHON_SOURCES = $(shell find examples bench -name '*.py')
PYTEST = TIDEMILL=$(abspath $(BUILD))/tidemill $(BIN)/pytest

.PHONY: all bench bench-shapes demo test test-all lint format clean everything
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
test: MARKS := not heavy
test-all: $(VENV)/heavy
test test-all: everything $(VENV)/ready
	XDG_CACHE_HOME=$(abspath $(BUILD))/cache ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	$(PYTEST) -m '$(MARKS)'

lint: $(BUILD)/build.ninja $(BUILD)/lint.packages $(VENV)/ready
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy $(PYTHON_SOURCES)
	$(BIN)/shellcheck scripts/setup-system .ci/run
	@echo clang-format; $(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	@echo clang-tidy; printf '%s\n' $(filter %.cpp,$(CPP_FILES)) | xargs -P $(JOBS) -n 1 clang-tidy-$(LLVM) -p $(BUILD) --quiet

# The peers take some 10 GB, so they are installed only for these. ARGS=--help lists the options.
bench: everything $(VENV)/peers
	$(BIN)/python -m bench --build $(abspath $(BUILD)) $(ARGS)

bench-shapes: all $(VENV)/peers
	$(BIN)/python -m bench.shapes --build $(abspath $(BUILD)) $(ARGS)

$(VENV)/heavy: $(wildcard tests/*/heavy-requirements.txt) $(VENV)/ready
	$(BIN)/pip install --quiet --disable-pip-version-check $(addprefix -r ,$(filter %.txt,$^))
	@touch $@

$(VENV)/peers: bench/requirements.txt $(VENV)/ready
	$(BIN)/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

format: $(VENV)/ready
	$(BIN)/ruff format
	@echo clang-format; $(BIN)/clang-format -i $(CPP_FILES)

clean:
	rm -rf $(BUILD)

everything: $(BUILD)/build.ninja
	cmake --build $(BUILD) -j $(JOBS)

$(BUILD)/llvm-version: scripts/setup-system
	@mkdir -p $(BUILD)
	scripts/setup-system build > $@

$(BUILD)/%.packages: $(BUILD)/llvm-version
	scripts/setup-system $* > $@

# From here on, Ninja runs CMake again whenever that is needed.
$(BUILD)/build.ninja: | $(BUILD)/llvm-version
	cmake -B $(BUILD) -G Ninja -DLLVM_CONFIG=$$(command -v llvm-config-$(LLVM))

$(VENV)/ready: scripts/requirements.txt $(wildcard tests/*/requirements.txt) $(BUILD)/test.packages
	python3 -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check $(addprefix -r ,$(filter %.txt,$^))
	@touch $@
