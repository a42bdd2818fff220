/* A context for a program that calls libkzoo. docs/library.md has the whole of a call.
 *
 *     kz_context context = {.size = sizeof context, .device = KZ_DEVICE_CUDA, .stream = stream};
 *     kz_complete_context(&context);
 *
 * The stream, the workspace and any library handle stay the caller's: nothing needs releasing. */
#ifndef KZOO_CONTEXT_H
#define KZOO_CONTEXT_H

#include <kzoo/variant.h>

KZ_BEGIN_C

/* Sets `capability` and `multiprocessors`, for the CPU or for this thread's current GPU.
 * KZ_UNSUPPORTED if the library was built without CUDA; KZ_ENVIRONMENT if no GPU answers. */
kz_status kz_complete_context(kz_context *context);

KZ_END_C
#endif
