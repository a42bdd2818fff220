/* Host memory between unmapped pages, and the last words of a process that touches those. */
#ifndef KZOO_FENCES_H
#define KZOO_FENCES_H

#include "support/text.h"

enum { KZ_LAST_WORDS_SIZE = 128 };

/* The memory starts on a page, and is rounded up to whole ones. */
kz_status kz_map_fenced(int64_t bytes, kz_word name, char **memory);
void kz_unmap_fenced(char *memory);

/* From now on, a process that hits a fence says there which one, and then dies of the signal. */
void kz_watch_fences(char last_words[KZ_LAST_WORDS_SIZE]);

#endif
