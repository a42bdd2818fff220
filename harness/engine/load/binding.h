/* A case and where its buffers lie, as JSON for the Binding of python/kzoo/_arrays.py. */
#ifndef KZOO_LOAD_BINDING_H
#define KZOO_LOAD_BINDING_H

#include <kzoo/op.h>

/* Without buffers it has no views. `device` is a GPU's number, or KZ_CPU_INDEX. Release `json`,
 * which starts as NULL, with free, whatever this returns. */
kz_status kz_describe_binding(const kz_case *c, const kz_buffers *buffers, int device, void *stream,
                              char **json);

#endif
