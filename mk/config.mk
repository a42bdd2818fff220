# Finds the toolkit and the GPUs, and sets the flags.

BUILD ?= build$(AS_SM:%=/as_sm_%)
DIST ?= dist
DEPS ?= 1
CUDA ?= 1
CFLAGS ?= -O3 -g
NVCCFLAGS ?= -O3

# `make clean all` must take its goals in order.
ifneq ($(filter clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
else ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

ifeq ($(CUDA),0)
override NVCC :=
else
ifeq ($(origin CUDA_HOME)$(wildcard $(CUDA_HOME)/bin/nvcc),command line)
$(error CUDA_HOME has no $(CUDA_HOME)/bin/nvcc)
endif
NVCC ?= $(firstword $(wildcard $(CUDA_HOME:%=%/bin/nvcc)) $(shell command -v nvcc) \
                    $(wildcard /usr/local/cuda/bin/nvcc))
endif
NVCC := $(NVCC)
ARCH_GIVEN := $(ARCH)

ifneq ($(NVCC),)
TOOLKIT := $(shell $(NVCC) --version | sed -n 's/.*release .*, V//p')
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
# conda keeps the headers under targets/, and has an include/ of its other packages.
CUDA_HEADERS := $(patsubst %/cuda_runtime.h,%,$(firstword $(wildcard \
                    $(addsuffix /include/cuda_runtime.h,$(CUDA_ROOT) $(CUDA_ROOT)/targets/*))))
CUDA_LIBRARIES := $(wildcard $(CUDA_ROOT)/lib64 $(filter $(CUDA_ROOT)/targets/%,$(CUDA_HEADERS:/include=/lib)) \
                             $(CUDA_ROOT)/lib)
GENCODE := $(shell mk/gencode.sh $(NVCC) "$(ARCH)" "$(AS_SM)")
ifeq ($(GENCODE),)
$(error cannot build for ARCH="$(ARCH)"$(AS_SM:%= AS_SM=%) with $(NVCC); CUDA=0 builds without CUDA)
endif
CUDA_DEFINES := -DKZ_WITH_CUDA -DKZ_TOOLKIT='"CUDA $(TOOLKIT)"'
CUDA_INCLUDES := $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_HEADERS)))
endif

# Tables leave their last fields out, and a table's functions need not use every parameter.
WARNINGS := -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-unused-parameter \
            $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address$(shell echo ,)undefined -fno-sanitize-recover=all)

# Without contraction, generators and references give the same bits on every processor.
C_FLAGS := -std=c11 -D_GNU_SOURCE -fopenmp -fPIC -ffp-contract=off $(WARNINGS) \
           -Wstrict-prototypes -Wvla $(SANITIZERS) $(CFLAGS)
# Line information lets a profiler show the source, and does not change the code.
CU_FLAGS := -std=c++20 -lineinfo $(GENCODE) $(addprefix -Xcompiler=,-fPIC $(WARNINGS)) \
            $(if $(WERROR),-Werror=all-warnings) $(NVCCFLAGS)

# What each part may see. reference/ sees nothing else, and zoo/ only the public headers. The
# harness's two wings see common/, but not each other, and only cli/ sees both.
INCLUDES_reference :=
INCLUDES_zoo := -Iharness/include -Ireference
INCLUDES_common := -Iharness/include -Iharness/common $(CUDA_DEFINES) $(CUDA_INCLUDES) \
                   $(SQLITE_PREFIX:%=-isystem %/include)
INCLUDES_engine := $(INCLUDES_common) -Iharness/engine -Ireference
INCLUDES_records := $(INCLUDES_common) -Iharness/records
INCLUDES_cli := $(INCLUDES_engine) -Iharness/records -Iharness
INCLUDES_tests := $(INCLUDES_cli) -Izoo

include mk/libraries.mk

whole = -Wl,--whole-archive $(1) -Wl,--no-whole-archive

# A relocatable program needs nothing from its host but the C library and the driver. It holds all
# of OpenMP, which plug-ins then use in place of a second pool of threads.
ifdef RELOCATABLE
CXX_RUNTIME := $(if $(NVCC),-l:libstdc++.a)
RUNTIMES := -static-libgcc $(call whole,-l:libgomp.a) $(CXX_RUNTIME)
else
CXX_RUNTIME := $(if $(NVCC),-lstdc++)
RUNTIMES := -fopenmp $(CXX_RUNTIME)
endif
# cuBLAS and cuSOLVER are linked only if some variant calls them directly.
AS_NEEDED := -Wl,--push-state,--as-needed -lcublas -lcusolver -Wl,--pop-state
# With AS_SM, mk/older_card.c answers these calls.
OLDER_CALLS := cudaDeviceGetAttribute cudaFuncSetAttribute cudaGetDeviceProperties cudaGetDeviceProperties_v2
OLDER_LINK := $(if $(AS_SM),$(OLDER_CALLS:%=-Xlinker --wrap=%))
CUDA_LINK := $(if $(NVCC),$(foreach folder,$(CUDA_LIBRARIES),-L$(folder) $(RPATH)$(folder)) \
                          $(OLDER_LINK) -lcudart_static $(AS_NEEDED) -lrt)
LINK_FLAGS := $(SANITIZERS) $(LDFLAGS) $(CUDA_LINK) $(RUNTIMES) -lm -ldl -lpthread

ifeq ($(V),1)
say :=
else
say = @printf '  %-5s %s\n' $(1) $(2);
endif
