# The sources of zoo/, and which library each goes into.

FAMILY_FOLDERS := $(sort $(wildcard zoo/*))

# Commands list the ops in the order of their folders' names, but these come last in their families.
LISTED_LAST := zoo/replay/sample/% zoo/swiglu/bwd/% zoo/swiglu/quant/%
in_listed_order = $(filter-out $(LISTED_LAST),$(1)) $(filter $(LISTED_LAST),$(1))
ZOO_SOURCES := $(foreach folder,$(FAMILY_FOLDERS),$(call in_listed_order,$(call find_sources,$(folder))))

# Every source goes into libkzoo, except the descriptors and what lies in a folder named cases, peers
# or mutants. A descriptor is an op.c, or the FAMILY/FAMILY.c of a family that is a single file.
DESCRIPTORS := %/op.c $(foreach folder,$(FAMILY_FOLDERS),$(folder)/$(notdir $(folder)).c)
is_harness_only = $(filter $(DESCRIPTORS),$(1))$(filter cases peers mutants,$(subst /, ,$(1)))
HARNESS_ONLY := $(foreach source,$(ZOO_SOURCES),$(if $(call is_harness_only,$(source)),$(source)))
LIBRARY_SOURCES := $(filter-out $(HARNESS_ONLY),$(ZOO_SOURCES))
