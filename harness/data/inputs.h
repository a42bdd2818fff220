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

/* The same on the host alone. Free `block` whatever this returns. */
kz_status kz_make_host_inputs(const kz_case *c, const kz_input_words *words,
                              const kz_layout *layout, kz_buffers *inputs, void **block);

/* Which of a case's inputs. All but its own are generated throughout. */
typedef enum {
    KZ_OWN_SET,
    KZ_LAST_SET,   /* for the last launch, which shows that a variant has not kept its result */
    KZ_SAMPLE_SET, /* for a timed sample, which shows the same under the timer */
    KZ_PROBE_SET
} kz_set_kind;

typedef struct {
    kz_set_kind kind;
    int probe;
    uint64_t entropy; /* below 2^53; with 0, the inputs follow from the case's seed alone */
} kz_input_set;

/* Never 0, and never the same twice, whatever the seed. */
uint64_t kz_draw_entropy(void);

kz_case kz_case_of_set(const kz_case *c, kz_input_set set);

/* One buffer's share of an input_hash. It depends on the name, type, shape and elements, and not on
 * how a file held them. Stored histories rely on it never changing. */
uint64_t kz_hash_buffer(const kz_view *view, const void *data);

/* From the sum of the shares; never 0. */
static inline uint64_t kz_input_hash(uint64_t sum) {
    return sum ? sum : 1;
}

#endif
