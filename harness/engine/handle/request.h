/* A request's words, read into choices that agree with each other. */
#ifndef KZOO_REQUEST_H
#define KZOO_REQUEST_H

#include "cases/plan.h"
#include "run/sanitizer.h"

enum { KZ_DEFAULT_DEVICE = -2, KZ_ALL_DEVICES = -3 };

typedef struct {
    kz_query query; /* points into the request */
    int device;     /* a GPU's number, KZ_CPU_INDEX, or one of the two above */
    bool require_gpu;
    kz_suite suite;
    kz_mode mode;
    kz_placement placement;
    kz_sanitizer_tool sanitizer;
} kz_choices;

kz_status kz_read_request(const kz_request *request, bool in_process, kz_choices *choices);

#endif
