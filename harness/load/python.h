/* Variants written in Python. python/kzoo/_records.py mirrors these structs.
 *
 * The parent asks a Python process to describe the files' variants. A worker is a Python process
 * that imports the files, loads libkzoo-harness and calls kz_python_main. */
#ifndef KZOO_LOAD_PYTHON_H
#define KZOO_LOAD_PYTHON_H

#include "load/words.h"

#include <kzoo/variant.h>

enum { KZ_ON_CPU = 1, KZ_ON_GPU = 2 };

typedef struct {
    char name[64], help[192];
    int64_t initial, min, max, step;
} kz_python_knob;

typedef struct {
    char op[64], name[64], source_hash[64], idea[256], file[1024];
    int32_t role, precision, devices, deterministic, blocks, min_capability, excused;
    kz_python_knob knobs[KZ_MAX_KNOBS]; /* ends at one with no name */
} kz_python_variant;

/* Asks variant number `index` whether it applies, or launches it. `binding` is the case as JSON, or
 * NULL if that is as in the last call. */
typedef kz_status (*kz_python_call)(int index, bool launch, const char *binding,
                                    const int64_t *knobs);

/* ---- For Python ---- */

int kz_python_main(int argc, char **argv, const kz_python_variant *variants, int count,
                   kz_python_call call);

/* Makes `stdout` this descriptor's, which leaves descriptor 1 to what the user's code prints. */
void kz_python_use_output(int descriptor);

/* Within a launch, these close in on the variant's own work: on the CPU by giving its length, and
 * on a GPU by stamping the stream. */
void kz_python_took(int64_t nanoseconds);
kz_status kz_python_stamp(int which);

/* ---- For the loader ---- */

bool kz_is_in_python(void);

/* KZ_UNSUPPORTED if there is no Python to run. */
kz_status kz_learn_python_variants(const kz_words *scripts);
int kz_python_variant_count(void);
kz_status kz_register_python_variants(void);

/* The words that start kzoo inside Python. The last is the program's name. */
kz_status kz_python_command(const kz_words *scripts, kz_words *command);

#endif
