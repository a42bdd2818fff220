/* What makes any shared object with a variant or an op in it a plug-in. The compiler is given
 * it with `-include kzoo/plugin.h`. */
#ifndef KZOO_PLUGIN_H
#define KZOO_PLUGIN_H

#include <kzoo/base.h>

/* Raised, with the name below, by any change to the public headers that a compiled plug-in would
 * not survive. A name can be read before the file is loaded, and shows a mixture of versions. */
#define KZ_INTERFACE_VERSION 1

#define KZ_PLUGIN_SYMBOL KZ_EXPORT __attribute__((weak, used, visibility("default")))

KZ_PLUGIN_SYMBOL const int kz_interface_1 = KZ_INTERFACE_VERSION;

#ifdef __CUDACC__
#include <cuda_runtime.h>

/* A plug-in has a CUDA runtime of its own, and only that one knows of a launch that was refused. */
KZ_PLUGIN_SYMBOL const char *kz_take_launch_error() {
    cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
#endif

#endif
