/* A problem's results, as FlashInfer-Bench's traces. */
#ifndef KZOO_LOAD_TRACES_H
#define KZOO_LOAD_TRACES_H

#include <kzoo/result.h>

/* Has a case's op add its results to the file, as traces. */
kz_status kz_add_traces(const char *file, const char *hardware, const kz_result *const *results,
                        int count);

#endif
