# Builds and runs the tests.

TEST_ZOO_SOURCES := $(call find_sources,tests/zoo)
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/tests/%)
PROGRAM_SOURCES := $(wildcard tests/programs/*.c)
PROGRAMS := $(PROGRAM_SOURCES:tests/%.c=$(BUILD)/%)

.PHONY: test test-programs unit-programs sanitized deps-python

# kzoo with the ops and the wrong variants of tests/zoo/ as well.
$(GENERATED)/test_zoo.c: mk/registry.sh mk/test.mk $(call objects,$(ZOO_SOURCES) $(TEST_ZOO_SOURCES)) $(BUILD)/sources
	@mkdir -p $(@D)
	@mk/registry.sh zoo $(BUILD)/obj $(ZOO_SOURCES) $(TEST_ZOO_SOURCES) > $@
	@echo 'const char kz_zoo_library[] = "libkzoo-test.so";' >> $@

TEST_ZOO := $(GENERATED)/test_zoo.o $(call objects,$(TEST_ZOO_SOURCES))

$(BUILD)/kzoo-test: $(TEST_ZOO) $(PROGRAM_PARTS)
	$(link_program)

# What Python loads to host that program's worker.
$(BUILD)/lib/libkzoo-test.so: $(TEST_ZOO) $(SHARED_HARNESS_PARTS)
	$(link_harness)

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.c.o $(LIBRARIES) $(BUILD)/link.flags
	@mkdir -p $(@D)
	$(call link,-lcmocka)

# Programs that the command-line tests run. They need no cmocka, which GPU hosts often lack.
$(PROGRAMS): $(BUILD)/%: $(BUILD)/obj/tests/%.c.o $(LIBRARIES) $(BUILD)/link.flags
	@mkdir -p $(@D)
	$(link)

$(BUILD)/programs/traced_kzoo: private LINK_FLAGS += -Wl,--wrap=kz_open_cpu

$(BUILD)/lib/libkzoo-tuned-test.so: $(call objects,tests/fakes/libkzoo.c $(LIBRARY_SOURCES)) \
                                    $(GENERATED)/library.map $(BUILD)/link.flags $(BUILD)/sources
	$(link_shared)

$(call objects,$(UNIT_SOURCES)): | deps-test

TEST_PROGRAMS := $(BUILD)/kzoo-test $(BUILD)/lib/libkzoo-test.so $(PROGRAMS) \
                 $(BUILD)/lib/libkzoo-tuned-test.so

unit-programs: $(UNIT_TESTS)

# Where cmocka could not be installed, the unit tests are counted as skipped.
test-programs: all $(TEST_PROGRAMS) | deps-test
	@if echo '#include <cmocka.h>' | $(CC) -E -x c - > /dev/null 2>&1; then \
	    $(MAKE) DEPS=0 unit-programs; else rm -f $(UNIT_TESTS); fi

# The sanitizers make GCC warn of faults that are not there, so this build never has -Werror.
sanitized: | deps-test
	@$(MAKE) DEPS=0 BUILD=$(BUILD)/sanitize CUDA=0 SANITIZE=1 WERROR= test-programs

# Nothing is compiled against these packages, so they arrive while the programs build.
deps-python: deps-test
	@$(if $(filter 0,$(DEPS)),:,BUILD="$(BUILD)" ci/deps.sh python)

# An area is the start of any word in the name of a test file.
area_files = $(or $(wildcard $(foreach name,test_$(1)* test_*_$(1)*,tests/cli/$(name).py tests/unit/$(name).c)), \
                  $(error AREA: no test file has a word in its name that starts with "$(1)"))
AREA_FILES := $(if $(filter test,$(MAKECMDGOALS)),$(sort $(foreach area,$(AREA),$(call area_files,$(area)))))

test: deps-python test-programs sanitized
	@$(if $(NVCC),,echo "kzoo: built without CUDA, so the GPU tests are skipped" >&2)
	@BUILD="$(BUILD)" KZOO_BUILD="$(BUILD)" ci/pytest.sh -m 'not repeat' $(AREA_FILES) $(ARGS)
