# Compiles and links. Sources are found by their folder, so a new file needs no edit here.

find_sources = $(sort $(shell find $(1) -not -name '.*' \( -name '*.c' $(if $(NVCC),-o -name '*.cu') \)))
objects = $(1:%=$(BUILD)/obj/%.o)
tidy_stamps = $(1:%=$(BUILD)/tidy/%.ok)

include mk/zoo.mk

HARNESS_SOURCES := $(filter-out harness/cli/main.c \
                                $(if $(NVCC),harness/engine/devices/no_cuda.c,harness/engine/devices/cuda/%), \
                                $(call find_sources,harness reference)) $(HARNESS_ONLY)
MAIN := $(call objects,harness/cli/main.c)
LIBRARIES := $(BUILD)/libkzoo-harness.a $(BUILD)/libkzoo.a
GENERATED := $(BUILD)/generated

# ---- Dependencies. One installation runs at a time. ----

.PHONY: FORCE deps-build deps-plot deps-test deps-lint
deps-plot deps-test deps-lint: deps-build
deps-build deps-plot deps-test deps-lint:
	@$(if $(filter 0,$(DEPS)),:,CC="$(CC)" NVCC="$(NVCC)" \
	    SQLITE_PREFIX="$(SQLITE_PREFIX)" BUILD="$(BUILD)" ci/deps.sh $(@:deps-%=%))

# ---- Stamps: files that change only when their text does, and so rebuild only what they must ----

quoted = '$(subst ','\'',$(1))'
stamp = @mkdir -p $(@D); printf '%s\n' $(call quoted,$(1)) | cmp -s - $@ || \
                         printf '%s\n' $(call quoted,$(1)) > $@

$(BUILD)/c.flags: FORCE | deps-build
	$(call stamp,$(shell $(CC) --version | head -n 1) $(C_FLAGS) $(INCLUDES_tests))
$(BUILD)/cu.flags: FORCE | deps-build
	$(call stamp,$(TOOLKIT) $(CU_FLAGS) $(INCLUDES_tests))
$(BUILD)/link.flags: FORCE | deps-build
	$(call stamp,$(DEPENDENCY_LINK) $(LINK_FLAGS))
$(BUILD)/sources: FORCE
	$(call stamp,$(LIBRARY_SOURCES) + $(HARNESS_SOURCES) + $(TEST_ZOO_SOURCES) + $(EMBEDDED) $(SHIPPED_TABLES))
$(GENERATED)/commit.c: FORCE
	$(call stamp,$(shell mk/commit.sh $(call quoted,$(COMMIT))))

# What --load compiles with, which is what zoo/ was compiled with, less the checks of our own builds.
c_words = $(foreach word,$(filter-out -Werror% %=-Werror $(SANITIZERS),$(1)),"$(subst ",\",$(word))",) 0
TOOLCHAIN = const char *const kz_c_flags[] = {$(call c_words,$(C_FLAGS))}, \
            *const kz_cuda_flags[] = {$(call c_words,$(if $(NVCC),$(CU_FLAGS)))};
$(GENERATED)/toolchain.c: FORCE
	$(call stamp,$(TOOLCHAIN))

# ---- Objects. Beside each lies the hash of its source, its project headers and its flags. ----

includes = $(INCLUDES_$(firstword $(subst /, ,$(<:harness/%=%))))

$(BUILD)/obj/%.c.o: %.c $(BUILD)/c.flags mk/source_hash.sh
	@mkdir -p $(@D)
	$(call say,CC,$<) $(CC) $(C_FLAGS) $(includes) -MMD -MP -c $< -o $@
	@mk/source_hash.sh $(@:.o=.d) $(call quoted,$(C_FLAGS)) > $(@:.o=.hash)

$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/cu.flags mk/source_hash.sh
	@mkdir -p $(@D)
	$(call say,NVCC,$<) $(NVCC) $(CU_FLAGS) $(includes) -MMD -MP -MF $(@:.o=.d) -c $< -o $@
	@mk/source_hash.sh $(@:.o=.d) $(call quoted,$(CU_FLAGS)) > $(@:.o=.hash)

# wgmma needs the target sm_90a, whose code runs on exactly the cards that sm_90's does. The PTX for
# newer cards stays as it is.
SM_90 := -gencode=arch=compute_90,code=sm_90
$(BUILD)/obj/%.wgmma.cu.o: private CU_FLAGS := $(patsubst $(SM_90),$(subst 90,90a,$(SM_90)),$(CU_FLAGS))

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# ---- Generated sources ----

EMBEDDED := $(sort $(wildcard results/schema/*.sql plots/*.gp plots/*.css plots/*.js))

$(GENERATED)/embedded.c: mk/embed.sh $(EMBEDDED) $(BUILD)/sources
	@mkdir -p $(@D)
	@{ mk/embed.sh kz_migrations $(filter %.sql,$^); mk/embed.sh kz_plot_scripts $(filter plots/%,$^); } > $@

$(GENERATED)/commands.c: mk/commands.sh $(filter harness/cli/%,$(HARNESS_SOURCES)) $(BUILD)/sources
	@mkdir -p $(@D)
	@mk/commands.sh $(filter %.c,$^) > $@

$(GENERATED)/library.c: mk/registry.sh $(LIBRARY_SOURCES) $(BUILD)/sources
	@mkdir -p $(@D)
	@mk/registry.sh library $(BUILD)/obj $(LIBRARY_SOURCES) > $@

SHIPPED_TABLES := $(sort $(wildcard results/tuned/*.txt))

$(GENERATED)/tuning.c: mk/tuning.sh $(call objects,$(LIBRARY_SOURCES)) $(SHIPPED_TABLES) $(BUILD)/sources
	@mkdir -p $(@D)
	@mk/tuning.sh $(BUILD)/obj $(LIBRARY_SOURCES) $(SHIPPED_TABLES) > $@

$(GENERATED)/zoo.c: mk/registry.sh mk/prefix.mk $(call objects,$(ZOO_SOURCES)) $(BUILD)/sources
	@mkdir -p $(@D)
	@mk/registry.sh zoo $(BUILD)/obj $(ZOO_SOURCES) > $@
	@echo 'const char kz_zoo_library[] = "libkzoo-harness.so.$(SO_VERSION)";' >> $@

$(GENERATED)/%.o: $(GENERATED)/%.c $(BUILD)/c.flags $(wildcard harness/include/kzoo/*.h) harness/common/support/built.h
	$(call say,CC,$<) $(CC) $(C_FLAGS) -Iharness/include -Iharness/common -c $< -o $@

# ---- Libraries and programs ----

LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(GENERATED)/library.o $(GENERATED)/tuning.o \
                   $(if $(AS_SM),$(call objects,mk/older_card.c))
HARNESS_OBJECTS := $(call objects,$(HARNESS_SOURCES)) \
                   $(addprefix $(GENERATED)/,commands.o embedded.o commit.o toolchain.o)

$(BUILD)/libkzoo.a: $(LIBRARY_OBJECTS)
$(BUILD)/libkzoo-harness.a: $(HARNESS_OBJECTS) $(GENERATED)/zoo.o
# `q`, since `r` would replace one folder's object with another's of the same name.
$(LIBRARIES): $(BUILD)/sources
	$(call say,AR,$@) rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

link = $(call say,LINK,$@) $(CC) $(filter %.o %.a,$^) $(1) $(DEPENDENCY_LINK) $(LINK_FLAGS) -o $@

# A plug-in calls into the program as a file in zoo/ does.
$(GENERATED)/exports: mk/exports.sh $(call objects,$(ZOO_SOURCES) $(filter reference/%,$(HARNESS_SOURCES)))
	@mkdir -p $(@D)
	@mk/exports.sh $(filter %.o,$^) > $@
$(GENERATED)/program.list: $(GENERATED)/exports
	@{ echo '{ GOMP_*; omp_*;'; cat $<; echo '};'; } > $@

PROGRAM_PARTS := $(MAIN) $(LIBRARY_OBJECTS) $(BUILD)/libkzoo-harness.a $(GENERATED)/program.list \
                 $(BUILD)/link.flags
link_program = $(call link,-Xlinker --dynamic-list=$(GENERATED)/program.list)

$(BUILD)/kzoo: $(PROGRAM_PARTS)
	$(link_program)
