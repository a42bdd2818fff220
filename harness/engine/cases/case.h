/* A case's buffers, and its size. */
#ifndef KZOO_CASE_H
#define KZOO_CASE_H

#include "model/axes.h"
#include "model/types.h"

/* Raised whenever a case's inputs change, so that history does not take that for a regression. */
enum { KZ_GENERATOR_VERSION = 2 };

/* KZ_BAD_INPUT if the op refuses the case, or if its sizes overflow. */
kz_status kz_case_layout(const kz_case *c, kz_layout *layout);

/* A rough measure of the work that a case takes, in bytes. Infinite if its op refuses it. */
double kz_case_weight(const kz_case *c);

/* The bytes of the view as a dense array. */
int64_t kz_view_bytes(const kz_view *view);

/* One block that holds a layout's inputs, or its outputs, as dense arrays. */
int64_t kz_dense_bytes(const kz_layout *layout, kz_access access);
kz_buffers kz_dense_buffers(const kz_layout *layout, kz_access access, void *block);

/* "c[3, 17]", for an element of the view as a dense array. */
kz_word kz_element_name(const kz_view *view, int64_t element);

#endif
