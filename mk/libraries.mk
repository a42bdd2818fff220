# The libraries that the harness links. mk/libraries.sh names them, and finds them.

RPATH := -Wl,-rpath,
find_libraries = $(shell CC="$(CC)" mk/libraries.sh $(1) "$(SQLITE_PREFIX)")
# A shared library from the prefix must be found there at run time too.
with_run_paths = $(1) $(addprefix $(RPATH),$(sort $(dir \
    $(filter $(addsuffix /%,$(realpath $(SQLITE_PREFIX))),$(filter-out %.a,$(1))))))

# Programs link them statically where they can, since GPU hosts often lack them. Each list is made
# once, at the first link, by which time the libraries have been installed.
STATIC_DEPENDENCIES = $(eval STATIC_DEPENDENCIES := $(call find_libraries,static))$(STATIC_DEPENDENCIES)
SHARED_DEPENDENCIES = $(eval SHARED_DEPENDENCIES := $(call find_libraries,shared))$(SHARED_DEPENDENCIES)
DEPENDENCY_LINK = $(call with_run_paths,$(STATIC_DEPENDENCIES))
