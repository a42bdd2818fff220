/* An op's axes, and how a case is written for people and for the store. */
#ifndef KZOO_AXES_H
#define KZOO_AXES_H

#include "model/values.h"

#include <kzoo/harness.h>

const kz_op *kz_find_op(const kz_registry *registry, const char *name); /* or NULL */

/* The op's own axes, then `offset`. */
int kz_axis_count(const kz_op *op);
const kz_axis *kz_axis_at(const kz_op *op, int index);
int kz_axis_index(const kz_op *op, const char *name); /* or -1 */

kz_status kz_default_case(const kz_op *op, uint64_t seed, kz_case *c);

/* A bit for each axis that has one of its optional values. */
uint32_t kz_optional_axes(const kz_case *c);

/* Appends "rows=4 cols=9 ...". Only the axes whose bit is set, and no moot one. */
void kz_append_axes(const kz_case *c, uint32_t mask, char *text, size_t size);

typedef struct {
    kz_word key, json;
} kz_member;

/* Sorts the members by key, and writes them as one JSON object. */
void kz_object_json(kz_member *members, int count, char *json, size_t size);

/* A case on a user's data also has "input_hash", and null for its moot axes. */
void kz_case_json(const kz_case *c, char *json, size_t size);

#endif
