# AS_SM=75 builds an older card's code for a newer one, and has that answer as the older would.
# `make check-older` verifies each such build.

OLDER_CARDS ?= 75 80 89

ifneq ($(AS_SM),)
ifeq ($(NVCC),)
$(error AS_SM needs the CUDA toolkit)
endif
ifneq ($(filter install dist wheel-prefix,$(MAKECMDGOALS)),)
$(error a build with AS_SM is for checking, and cannot be installed)
endif
endif

OLDER_SOURCES := mk/older_card.c $(wildcard tests/older/*.c)
OLDER_FLAGS := -DAS_SM=$(or $(AS_SM),75) -Iharness/include $(CUDA_INCLUDES)
$(call objects,$(OLDER_SOURCES)): private includes := $(OLDER_FLAGS)
$(call objects,$(OLDER_SOURCES)): $(BUILD)/cu.flags

# `--device 0` makes a host with no GPU an error, where kzoo would otherwise check its CPU.
.PHONY: check-older
check-older: | deps-build
	@failed=0; for card in $(OLDER_CARDS); do \
	    $(MAKE) DEPS=0 AS_SM=$$card BUILD=$(BUILD)/as_sm_$$card $(BUILD)/as_sm_$$card/kzoo || exit; \
	    $(BUILD)/as_sm_$$card/kzoo check --device 0 $(ARGS) || failed=1; \
	done; exit $$failed

FORMATTED += mk/older_card.c
TIDIED += $(if $(NVCC),$(OLDER_SOURCES))
$(call tidy_stamps,$(OLDER_SOURCES)): TIDY_INCLUDES = $(OLDER_FLAGS)
