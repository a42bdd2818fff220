# The shared libraries, and the files that the program finds relative to itself. They lie in
# $(BUILD)/include, lib and share as they do under an installed prefix.

# Raised by a change that breaks programs linked against an earlier release.
SO_VERSION := 1

SHARED_LIBRARIES := $(BUILD)/lib/libkzoo.so $(BUILD)/lib/libkzoo-harness.so
PUBLIC_HEADERS := $(wildcard harness/include/kzoo/*)
FAMILY_HEADERS := $(sort $(shell find zoo reference -name '*.h' -o -name '*.cuh'))
ZOO_FOLDERS := $(sort $(dir $(ZOO_SOURCES)))
SHARED_FILES := $(sort $(shell find python -name "*.py") python/kzoo/py.typed $(wildcard peers/*.py))

$(BUILD)/prefix.files: FORCE
	$(call stamp,$(PUBLIC_HEADERS) $(FAMILY_HEADERS) $(ZOO_FOLDERS) $(SHARED_FILES))

# <kzoo/FAMILY.h> stands for each family's own header. Folders with no header are kept too, since
# a file copied out of one finds "../NAME.h" through it.
$(BUILD)/prefix.ok: $(PUBLIC_HEADERS) $(FAMILY_HEADERS) $(SHARED_FILES) $(BUILD)/prefix.files \
                    mk/declarations.sh | deps-build
	@rm -rf $(BUILD)/include/kzoo $(BUILD)/share/kzoo
	@mkdir -p $(addprefix $(BUILD)/include/kzoo/,$(ZOO_FOLDERS)) $(BUILD)/share/kzoo
	@cp $(PUBLIC_HEADERS) $(BUILD)/include/kzoo
	@cp --parents $(FAMILY_HEADERS) $(BUILD)/include/kzoo
	@$(if $(SHARED_FILES),cp --parents $(SHARED_FILES) $(BUILD)/share/kzoo)
	@for family in $(notdir $(wildcard zoo/*)); do [ ! -f zoo/$$family/$$family.h ] || \
	    echo "#include \"zoo/$$family/$$family.h\"" > $(BUILD)/include/kzoo/$$family.h; done
	@CC=$(call quoted,$(CC)) mk/declarations.sh > $(BUILD)/share/kzoo/declarations.h
	@touch $@

$(BUILD)/kzoo $(BUILD)/kzoo-test: | $(BUILD)/prefix.ok

# ---- Shared libraries. Each holds a CUDA runtime of its own, which it does not export. ----

$(GENERATED)/library.map: mk/library_map.sh $(FAMILY_HEADERS) $(BUILD)/prefix.files
	@mkdir -p $(@D)
	@mk/library_map.sh > $@
$(GENERATED)/harness.map: $(GENERATED)/exports
	@{ echo '{ global:'; cat $<; echo 'local: *; };'; } > $@

# A distribution's archives cannot go into a shared library, so a relocatable build takes the shared
# ones along. A run path serves only direct needs, which is why the indirect ones are linked too.
# The symbols of a library that has no shared form at all stay unbound.
system_library = $(filter /%,$(shell $(CC) -print-file-name=$(1)))
SHARED_FLAGS = -shared -Wl,-z,lazy,-Bsymbolic-functions,--version-script=$(filter %.map,$^) \
               $(if $(RELOCATABLE),$(RPATH)'$$ORIGIN/kzoo' -static-libgcc) $(SANITIZERS) $(LDFLAGS) \
               $(CUDA_LINK) -fopenmp $(CXX_RUNTIME) -lm -ldl -lpthread
link_shared = $(call say,LINK,$@) mkdir -p $(@D) && \
              $(CC) $(filter %.o,$^) $(1) -Wl,-soname,$(@F) $(SHARED_FLAGS) -o $@
SHARED_DEPENDENCY_LINK = -Wl,--push-state,--no-as-needed \
                         $(call with_run_paths,$(SHARED_DEPENDENCIES)) -Wl,--pop-state
link_harness = $(call link_shared,$(SHARED_DEPENDENCY_LINK))
SHARED_HARNESS_PARTS := $(HARNESS_OBJECTS) $(LIBRARY_OBJECTS) $(GENERATED)/harness.map \
                        $(BUILD)/link.flags $(BUILD)/sources

$(BUILD)/lib/libkzoo.so.$(SO_VERSION): $(LIBRARY_OBJECTS) $(GENERATED)/library.map \
                                       $(BUILD)/link.flags $(BUILD)/sources
	$(link_shared)

# It holds the kernels too, so that they and the harness share one CUDA runtime.
$(BUILD)/lib/libkzoo-harness.so.$(SO_VERSION): $(GENERATED)/zoo.o $(SHARED_HARNESS_PARTS)
	$(link_harness)
ifdef RELOCATABLE
	@mkdir -p $(@D)/kzoo
	@cp -fL $(SHARED_DEPENDENCIES) $(call system_library,libgomp.so.1) $(@D)/kzoo
endif

$(SHARED_LIBRARIES): %: %.$(SO_VERSION)
	@ln -sf $(<F) $@
