/* The struct of arguments that a variant in C or CUDA gets for an op in Python.
 *
 * It holds `size`, a stamp, each buffer's pointer, and then each of the op's own axes that does not
 * merely steer its inputs, as a double if it is real and otherwise as an int64_t. No header
 * declares it, so a variant has a copy, and the stamp tells whether that still fits the op. */
#ifndef KZOO_LOAD_ARGUMENTS_H
#define KZOO_LOAD_ARGUMENTS_H

#include <kzoo/op.h>

#include <stdio.h>

/* A hash of the fields' names, types and order, and of the axes' choices. */
uint64_t kz_arguments_stamp(const kz_op *op);

void kz_bind_arguments(const kz_case *c, const kz_buffers *device, uint64_t stamp, void *args);

/* The declaration of kz_OP_args. */
kz_status kz_print_arguments(FILE *out, const kz_op *op);

#endif
