/* What compute-sanitizer, or Valgrind, wrote to its log. */
#ifndef KZOO_SANITIZER_LOG_H
#define KZOO_SANITIZER_LOG_H

#include <kzoo/op.h>

typedef struct {
    bool concluded;                 /* the tool has summed up */
    bool clean;                     /* and found nothing, and had no trouble of its own */
    char words[KZ_DETAIL_SIZE / 2]; /* its first few lines, as one */
} kz_sanitizer_log;

/* A log that is missing, or not yet complete, is neither concluded nor clean. */
kz_sanitizer_log kz_read_sanitizer_log(const char *path);

#endif
