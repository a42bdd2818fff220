# `make lint` reads the variants that the scripts of mk/measure/ load.

MEASURED := $(wildcard mk/measure/*.c $(if $(NVCC),mk/measure/*.cu))
MEASURED_FLAGS = $(INCLUDES_tests) -Izoo/tree -include kzoo/plugin.h
$(call objects,$(MEASURED)): private includes = $(MEASURED_FLAGS)

FORMATTED += $(wildcard mk/measure/*.c mk/measure/*.cu)
TIDIED += $(MEASURED)
$(call tidy_stamps,$(MEASURED)): TIDY_INCLUDES = $(MEASURED_FLAGS)
