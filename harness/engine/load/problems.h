/* The words that name a problem of another benchmark's, such as "--problem=relu.py". They are
 * loaded like files, and go to python/kzoo/problems among the scripts. */
#ifndef KZOO_LOAD_PROBLEMS_H
#define KZOO_LOAD_PROBLEMS_H

#include "load/load.h"

bool kz_is_problem_word(const char *word);

/* Takes those of the words. KZ_UNSUPPORTED, once they are among the scripts, if this process is not
 * Python. */
kz_status kz_load_problem_words(kz_loader *loader, const char *const *words);

#endif
