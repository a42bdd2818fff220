/* Stands in for cuda/ in a build without the toolkit. */
#include "devices/device.h"

static const char reason[] = "this build has no CUDA";

kz_status kz_count_gpus(int *count) {
    *count = 0;
    kz_set_message("%s", reason);
    return KZ_OK;
}

kz_status kz_open_gpu(int index, kz_device **opened) {
    return kz_fail(KZ_ENVIRONMENT, "%s", reason);
}
