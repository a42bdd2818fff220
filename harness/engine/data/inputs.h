/* A user's data in place of generated inputs: --input BUFFER=FILE.
 *
 * The parent fits each case to the files, hashes them and has the op admit them, all before
 * anything runs. A job carries only the words, and its worker reads the files again. */
#ifndef KZOO_INPUTS_H
#define KZOO_INPUTS_H

#include "cases/plan.h"
#include "data/array.h"

/* BUFFER=FILE, one after another, each with its NUL. An empty word ends them. */
typedef struct {
    char text[8192];
} kz_input_words;

kz_status kz_add_input_word(kz_input_words *words, const char *word);

/* The first word if `word` is NULL, and NULL after the last. */
const char *kz_next_input_word(const kz_input_words *words, const char *word);

/* The view that the word supplies, or NULL if the layout has no input of that name. */
const kz_view *kz_supplied_view(const kz_layout *layout, const char *word);

/* Generates the case's inputs, reads the user's over them if it has an input_hash, and has the op
 * admit them. */
kz_status kz_make_inputs(const kz_case *c, const kz_input_words *words, kz_buffers *inputs);

/* One buffer's share of an input_hash. It depends on the name, type, shape and elements, and not on
 * how a file held them. Stored histories rely on it never changing. */
uint64_t kz_hash_buffer(const kz_view *view, const void *data);

/* From the sum of the shares; never 0. */
static inline uint64_t kz_input_hash(uint64_t sum) {
    return sum ? sum : 1;
}

#endif
