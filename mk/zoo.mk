# Which library each source of zoo/ goes into.

matching = $(shell grep -lE '$(1)' $(2) /dev/null)

ZOO_SOURCES := $(call find_sources,zoo)
# libkzoo leaves out descriptors, peers and mutants.
HARNESS_ONLY := $(call matching,<kzoo/op\.h>|\bKZ_(PEER|MUTANT)\b,$(ZOO_SOURCES))
LIBRARY_SOURCES := $(filter-out $(HARNESS_ONLY),$(ZOO_SOURCES))
