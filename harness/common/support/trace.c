#include "support/trace.h"

#ifdef KZ_WITH_CUDA

#include <nvtx3/nvToolsExt.h>
#include <stdbool.h>

static nvtxDomainHandle_t domain(void) {
    static nvtxDomainHandle_t handle;
    static bool created;
    if (!created)
        handle = nvtxDomainCreateA("kzoo");
    created = true;
    return handle;
}

void kz_trace_push(const char *name) {
    nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
    nvtxDomainRangePushEx(domain(), &range);
}

void kz_trace_pop(void) {
    nvtxDomainRangePop(domain());
}

#else

void kz_trace_push(const char *name) {
    (void)name;
}

void kz_trace_pop(void) {}

#endif
