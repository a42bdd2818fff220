# The libraries that the harness links.

# SQLite is linked statically where it can be, since GPU hosts often lack it. These are expanded
# only when linking, by which time it has been installed.
SQLITE_FOLDERS = $(SQLITE_PREFIX:%=%/lib %/lib64 %/lib/*-linux-gnu)
SQLITE_ARCHIVE = $(firstword $(wildcard $(if $(SQLITE_PREFIX),$(SQLITE_FOLDERS:%=%/libsqlite3.a), \
                                             $(shell $(CC) -print-file-name=libsqlite3.a))))
RPATH := -Wl,-rpath,
SQLITE_LINK = $(or $(SQLITE_ARCHIVE),$(foreach folder,$(abspath $(wildcard $(SQLITE_FOLDERS))), \
                                       -L$(folder) $(RPATH)$(folder)) -lsqlite3)
