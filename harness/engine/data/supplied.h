/* The files of --input as the parent holds them, and the cases that follow from them. */
#ifndef KZOO_SUPPLIED_H
#define KZOO_SUPPLIED_H

#include "data/inputs.h"

typedef struct {
    const char *word; /* BUFFER=FILE */
    kz_word buffer;
    kz_array array;
    bool used;
    kz_view hashed; /* as it was last read */
    uint64_t hash;
} kz_file;

/* It points into itself, so it must stay where it was opened. */
typedef struct {
    kz_input_words words;
    kz_file at[KZ_MAX_VIEWS];
    int count;
    char notes[4096]; /* lines for the user, each with its newline */
} kz_files;

/* Reads the headers. Close the files whatever this returns. */
kz_status kz_open_files(const char *const *words, int count, kz_files *files);
void kz_close_files(kz_files *files);

/* A kz_query's `fit`, for kz_files. Sets the axes that follow from the files, and the hash. An op
 * that has none of their buffers is left out. */
kz_status kz_fit_to_files(void *closure, kz_planned_case *planned);

/* KZ_BAD_INPUT if a file serves no case of the plan, or if an op refuses what is in one. */
kz_status kz_admit_files(const kz_files *files, const kz_registry *registry,
                         const kz_case_plan *plan);

/* Adds a note, unless it is there already. */
void kz_note(kz_files *files, const char *format, ...) KZ_PRINTF(2, 3);

/* Sets the axes that are not stated, so that the case has the files' buffers, in their shapes and
 * as near to their types as it can. KZ_UNSUPPORTED if it has none of them. */
kz_status kz_infer_axes(kz_files *files, kz_planned_case *planned);

#endif
