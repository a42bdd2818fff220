# kzoo. `make help` lists the targets and settings; docs/building.md explains them.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
MAKEFLAGS += --no-builtin-rules --no-print-directory

include mk/config.mk
include mk/build.mk
include mk/prefix.mk
include mk/test.mk
include $(sort $(wildcard mk/targets/*.mk))
include mk/lint.mk

.PHONY: all bench plots clean help

all: $(BUILD)/kzoo $(LIBRARIES) $(SHARED_LIBRARIES)

bench: $(BUILD)/kzoo $(BUILD)/lib/libkzoo-harness.so | deps-plot
	@$(if $(NVCC),,echo "kzoo: built without CUDA, so only the CPU variants run" >&2)
	@$(BUILD)/kzoo bench --report $(if $(filter-out 0,$(PEERS)),--load peers) $(ARGS)

plots: $(BUILD)/kzoo | deps-plot
	@mk/plots.sh $(BUILD)/kzoo $(ARGS)

clean:
	rm -rf $(BUILD) dist plots/report

define HELP
make            build build/kzoo and the libraries
make bench      verify, time, store and draw; ARGS="..." goes to `kzoo bench`
make plots      draw your results and the published runs; ARGS="..." goes to `kzoo report`
make figures    write the docs' tables and picture from the published runs
make sweep      look for failures in random cases; ARGS="..." goes to `kzoo sweep`
make compare    time the tree against the git revision BASE=...
make check-older  verify the code for sm_75, sm_80 and sm_89 on this newer GPU
make tuned-table  tune the zoo on this GPU, and write the table CARD=... that libkzoo ships
make test       run every test, or those of AREA="..."; ARGS="..." goes to pytest
make lint       check format, clang-tidy, ruff, mypy and shellcheck, and build with -Werror
make fuzz       fuzz the file readers
make format     reformat the sources
make install    install under PREFIX (default: /usr/local), staged in DESTDIR if given
make uninstall  remove what `make install` put there
make dist       build dist/kzoo, a folder to copy to an offline host
make dist-libraries  gather in dist/libraries what an offline host needs to build kzoo itself
make clean      remove what was built and drawn, but no database

ARCH="80 90"        the GPUs to build for (default: those present)
AS_SM=75            build the code of that older card, and have the GPU answer as one
PEERS=1             `make bench` includes the peers written in Python
CUDA=0              build without CUDA
CUDA_HOME=DIR       the toolkit, if nvcc is not on the PATH
SQLITE_PREFIX=DIR   look for SQLite and the other libraries in DIR/include and DIR/lib first
DEPS=0              install nothing
BUILD=DIR           build there (default: build)
V=1                 show the commands
endef

help:
	@: $(info $(HELP))
