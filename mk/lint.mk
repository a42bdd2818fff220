# `make lint` and `make format`. The files of mk/targets/ add their own sources to FORMATTED and TIDIED.

.PHONY: format lint lint-layout lint-python lint-shell lint-warnings

FORMATTED += $(shell find harness reference zoo tests -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
LINT_PATH = PATH="$(abspath $(BUILD))/venv/bin:$$PATH"

format: | deps-lint
	$(LINT_PATH) clang-format -i $(FORMATTED)
	$(LINT_PATH) ruff check --quiet --select I --fix . && $(LINT_PATH) ruff format --quiet .

TIDIED += $(ZOO_SOURCES) $(HARNESS_SOURCES) harness/cli/main.c harness/engine/devices/no_cuda.c \
          $(TEST_ZOO_SOURCES) $(UNIT_SOURCES) $(PROGRAM_SOURCES) $(wildcard tests/fakes/*.c)
TIDY_STAMPS := $(call tidy_stamps,$(sort $(TIDIED)))
TIDY_INCLUDES = $(INCLUDES_tests)
TIDY_FLAGS.c := -std=c11 -D_GNU_SOURCE
TIDY_FLAGS.cu := -std=c++20 -x cuda --cuda-host-only -nocudalib --cuda-path=$(CUDA_ROOT) \
                 -isystem $(CUDA_HEADERS)/cccl

# A file is read again when its object is rebuilt, which accounts for its headers.
$(TIDY_STAMPS): $(BUILD)/tidy/%.ok: $(BUILD)/obj/%.o .clang-tidy ci/lint-requirements.txt | deps-lint deps-test
	$(call say,TIDY,$*) $(LINT_PATH) clang-tidy --quiet $* -- $(TIDY_FLAGS$(suffix $*)) \
	    $(TIDY_INCLUDES) -fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@

lint: lint-layout lint-python lint-shell $(TIDY_STAMPS) lint-warnings

lint-layout: | deps-lint
	$(call say,LINT,layout) $(LINT_PATH) clang-format --dry-run --Werror $(FORMATTED)

lint-python: | deps-lint
	$(LINT_PATH) ruff check --quiet . && $(LINT_PATH) ruff format --quiet --check .
	$(LINT_PATH) mypy --no-error-summary

lint-shell: | deps-lint
	shellcheck .ci/run ci/*.sh ci/slurm/*.sh mk/*.sh mk/install/*.sh mk/install/*.bash mk/install/kzoo-*

# With WERROR=1, one build serves the lint and the tests.
ifneq ($(WERROR),)
lint-warnings: all $(TEST_PROGRAMS) unit-programs
else
lint-warnings: | deps-test
	@$(MAKE) DEPS=0 BUILD=$(BUILD)/strict WERROR=1 test-programs
endif
