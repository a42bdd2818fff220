# `make fuzz` runs each tests/fuzz/NAME.c under libFuzzer, ASan and UBSan. It starts from the files
# in tests/fuzz/NAME/, with the words in tests/fuzz/NAME.dict, where those exist.

FUZZ ?= $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZERS := $(FUZZ_SOURCES:tests/fuzz/%.c=$(BUILD)/fuzzers/%)
FUZZ_RUNS := $(FUZZ:%=fuzz-%)

.PHONY: fuzz fuzzers deps-fuzz $(FUZZ_RUNS)

deps-fuzz: deps-build
	@$(if $(filter 0,$(DEPS)),:,FUZZ_CC="$(FUZZ_CC)" BUILD="$(BUILD)" ci/deps.sh fuzz)

$(FUZZERS): $(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.c.o $(LIBRARIES) $(BUILD)/link.flags
	@mkdir -p $(@D)
	$(call link,-fsanitize=fuzzer)

# The parsers need no threads, so clang needs no OpenMP library.
fuzzers: | deps-fuzz
	@$(MAKE) DEPS=0 BUILD=$(FUZZ_BUILD) CUDA=0 SANITIZE=1 CC="$(FUZZ_CC)" RUNTIMES= \
	    CFLAGS="-O1 -g -fno-openmp -fsanitize=fuzzer-no-link" $(FUZZ:%=$(FUZZ_BUILD)/fuzzers/%)

fuzz: $(FUZZ_RUNS)

$(FUZZ_RUNS): fuzz-%: fuzzers
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(call say,FUZZ,$*) $(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	    -verbosity=0 -print_funcs=0 -print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$*- \
	    $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(ARGS) \
	    $(FUZZ_BUILD)/corpus/$* $(wildcard tests/fuzz/$*/)

TIDIED += $(FUZZ_SOURCES)
