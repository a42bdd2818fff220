/* From a storage type known at run time to the C++ type that a kernel is instantiated with. */
#ifndef KZOO_SWIGLU_STORAGE_CUH
#define KZOO_SWIGLU_STORAGE_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <kzoo/launch.cuh>

/* Calls launch(T()), and returns the status of what it launched. */
template <typename Launch>
kz_status with_storage(kz_type type, Launch launch) {
    if (type == KZ_F32)
        launch(float());
    else if (type == KZ_F16)
        launch(__half());
    else
        launch(__nv_bfloat16());
    return kz_launched();
}

#endif
