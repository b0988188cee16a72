# The short way to build, try and test Hone. CMake does the work; docs/building.md has its options.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
MINUTES ?= 10

VENV = $(abspath $(BUILD))/venv
TESTING = -DHONE_TESTS=ON -DHONE_WERROR=ON -DHONE_PYTHON=$(VENV)/bin/python -DHONE_TEST_CACHE=$(abspath $(BUILD))/cache
SANITIZING = $(TESTING) -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1
CTEST = ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir

# $(call build,FOLDER,OPTIONS[,TARGET]) configures and builds, with Ninja if it is there when the folder is new.
build = cmake -S . -B $(1) $$(test -f $(1)/CMakeCache.txt || ! command -v ninja >/dev/null || echo -GNinja) \
	$(2) $(CMAKE_FLAGS) && MAKEFLAGS=-s cmake --build $(1) --parallel $(JOBS) $(if $(3),--target $(3))

.PHONY: all demo test test-plain test-address test-thread test-clang soak lint install package clean setup-test setup-slow
.NOTPARALLEL:

all:
	@tools/setup.sh build
	@tools/setup.sh formats || echo "Going on without some file formats."
	$(call build,$(BUILD),-DHONE_TESTS=OFF -DHONE_WERROR=OFF)

demo:
	@tools/setup.sh formats
	$(call build,$(BUILD),-DHONE_TESTS=OFF -DHONE_WERROR=OFF,hone demo)
	$(BUILD)/demo demo/heat.hone $(BUILD)/heat.png $(BUILD)/heat-profile.html

ifeq ($(SLOW),1)
test: setup-slow lint test-plain test-address test-thread test-clang
else
test: test-plain
endif

setup-test setup-slow: setup-%:
	@tools/setup.sh $* $(VENV)

test-plain: setup-test
	$(call build,$(BUILD),$(TESTING))
	$(if $(filter 1,$(SLOW)),HONE_SLOW=1) $(CTEST) $(BUILD)
	$(if $(filter 1,$(SLOW)),$(VENV)/bin/python tools/skips.py $(BUILD))

# The tests keep their seeds; this tries fresh ones.
soak: setup-test
	$(call build,$(BUILD),$(TESTING))
	tools/soak.sh $(BUILD) $$(($(MINUTES) * 60))

# NVRTC is many times slower under the sanitizer, and none of its code is ours.
# The drivers' compilers are very slow under a sanitizer, so only the test of the devices themselves uses them.
# Long proofs would run out of time, and the slow set's own tests have run already. So have those whose time goes to the
# C compiler, which is not sanitized, and whose code the cases reach too.
UNSANITIZED = cases_(nvrtc|opencl|cuda)|vulkan|prove_(library|rules)|^synth_test|(bench|docs|large|viewer|package)_test|^arm$$
UNSANITIZED := $(UNSANITIZED)|(emit_lanes|schedules|math|derived_forms|linalg|rules|signal|segments|tune|metal)_test
test-address: setup-test
	$(call build,$(BUILD)/address,$(SANITIZING) '-DHONE_SANITIZE=address$(comma)undefined')
	HONE_TEST_DEVICES='ref cpu' $(CTEST) $(BUILD)/address --exclude-regex '$(UNSANITIZED)'
	$(CTEST) $(BUILD)/address --tests-regex '^device_test$$'

test-thread: setup-test
	$(call build,$(BUILD)/thread,$(SANITIZING) -DHONE_SANITIZE=thread,thread_tests)
	HONE_TEST_DEVICES='ref cpu' $(CTEST) $(BUILD)/thread --label-regex threads

# Also the fuzzers, which need clang.
test-clang: setup-slow
	$(call build,$(BUILD)/clang,$(SANITIZING) -DCMAKE_C_COMPILER=clang -DHONE_FUZZ=ON '-DHONE_SANITIZE=address$(comma)undefined',fuzzers hone)
	$(CTEST) $(BUILD)/clang --tests-regex '^(fuzz_.*|cases_cpu)$$'

lint: setup-slow
	$(call build,$(BUILD),$(TESTING),hone_objects)
	PATH="$(VENV)/bin:$$PATH" tools/lint.sh $(BUILD) $(JOBS)

# PREFIX is /usr/local unless given.
install: CMAKE_FLAGS += $(if $(PREFIX),-DCMAKE_INSTALL_PREFIX=$(PREFIX))
install: all
	cmake --install $(BUILD)

package: all
	@tools/setup.sh package
	cd $(BUILD) && cpack

clean:
	rm -rf $(BUILD)

comma = ,
