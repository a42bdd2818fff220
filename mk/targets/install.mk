# `make install`, `make uninstall`, `make dist` and pip's targets, and what `make` builds for them.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml 2>/dev/null)

# The one file of the zoo that asks the CUDA runtime from C, where there is one.
$(call objects,zoo/common/context.c zoo/common/model.c): INCLUDES_zoo += $(CUDA_DEFINES) $(CUDA_INCLUDES)

# ---- The man page, the completion and the pkg-config files ----

MANUAL := $(BUILD)/share/man/man1/kzoo.1
COMPLETION := $(BUILD)/share/bash-completion/completions/kzoo
PKG_CONFIG_FILES := $(patsubst %,$(BUILD)/lib/pkgconfig/%.pc,kzoo kzoo-static kzoo-harness)
CUDA_RUNTIME = $(firstword $(wildcard $(CUDA_LIBRARIES:%=%/libcudart_static.a)) \
                           $(call system_library,libcudart_static.a))

$(MANUAL): $(BUILD)/kzoo
	@mkdir -p $(@D)
	@$< manual > $@

$(COMPLETION): mk/install/completion.bash
	@install -D -m 644 $< $@

$(PKG_CONFIG_FILES): %.pc: mk/install/pkgconfig.sh $(wildcard pyproject.toml) $(BUILD)/link.flags
	@mkdir -p $(@D)
	@$< $(*F) "$(VERSION)" "$(TOOLKIT)" "$(abspath $(dir $(CUDA_RUNTIME)))" \
	    "$(patsubst lib%,-l%,$(basename $(notdir $(STATIC_DEPENDENCIES))))" > $@

# ---- The settings of the last whole build, as defaults for a shell. Its time is that build's. ----

REMEMBERED := CUDA NVCC ARCH CC CFLAGS NVCCFLAGS LDFLAGS SQLITE_PREFIX COMMIT WERROR SANITIZE RELOCATABLE
remembered = $(if $(filter NVCC,$(1)),$(if $(NVCC),$(shell command -v $(NVCC))),$($(1)))
# A CUDA_HOME that differs from the build's asks for another nvcc.
unless_asked = $(if $(filter NVCC,$(1)),[ "$${CUDA_HOME:-$(CUDA_HOME)}" != "$(CUDA_HOME)" ] || )
remember = $(if $(call remembered,$(1)),$(call quoted,[ -n "$${$(1)+set}" ] || \
               $(call unless_asked,$(1))export $(1)=$(call quoted,$(call remembered,$(1)))))

all: $(BUILD)/settings
$(BUILD)/settings: $(BUILD)/kzoo $(LIBRARIES) $(SHARED_LIBRARIES) $(BUILD)/prefix.ok $(MANUAL) \
                   $(COMPLETION) $(PKG_CONFIG_FILES) FORCE
	@printf '%s\n' $(foreach name,$(REMEMBERED),$(call remember,$(name))) > $@

# ---- Targets ----

.PHONY: install uninstall dist dist-libraries wheel-label wheel-prefix

install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: | $(filter all test uninstall,$(MAKECMDGOALS))
	@mk/install/refresh.sh $(BUILD) $(MAKE) all
	@staged=$$(mktemp -d) && trap 'rm -rf "$$staged"' EXIT && \
	    mk/install/stage.sh $(BUILD) "$$staged" && sh "$$staged/install.sh" "$$PREFIX"

uninstall:
	@mk/install/uninstall.sh "$$PREFIX"

dist: | deps-build
	@$(MAKE) DEPS=0 BUILD=$(BUILD)/dist ARCH="$(or $(ARCH_GIVEN),all)" RELOCATABLE=1 all
	@rm -rf "$(DIST)/kzoo"
	@mk/install/stage.sh $(BUILD)/dist "$(DIST)/kzoo"
	@echo "Copy $(DIST)/kzoo to the host, and run bin/kzoo bench there, or ./install.sh PREFIX."

dist-libraries: | deps-build
	@rm -rf "$(DIST)/libraries"
	@CC="$(CC)" mk/libraries.sh gather "$(DIST)/libraries"
	@echo "Copy $(DIST)/libraries to the host as DIR, and build there with SQLITE_PREFIX=DIR DEPS=0."

# setup.py asks for these two. The label ends the package's version, as in 0.1.0+cu130.
wheel-label:
	@echo $(if $(NVCC),cu$(subst .,,$(basename $(TOOLKIT))),cpu)

wheel-prefix: | deps-build
	@$(MAKE) DEPS=0 BUILD=$(BUILD)/wheel RELOCATABLE=1 all
	@mk/install/wheel.sh $(BUILD)/wheel "$${WHEEL_PREFIX:?names a new folder}"
	@echo "kzoo: built $(if $(NVCC),with CUDA $(TOOLKIT),WITHOUT CUDA: only the CPU variants run)" >&2

# ---- `make lint` reads the programs that see the installed headers alone ----

CALLERS := $(wildcard examples/*.c tests/installed/*.c $(if $(NVCC),examples/*.cu))
FORMATTED += $(wildcard examples/*.c examples/*.cu)

$(call objects,$(CALLERS)): private includes := -I$(BUILD)/include
$(call objects,$(CALLERS)): | $(BUILD)/prefix.ok
test-programs: $(call objects,$(CALLERS))

TIDIED += $(CALLERS)
$(call tidy_stamps,$(CALLERS)): TIDY_INCLUDES = -I$(BUILD)/include
