/* Variants written in Python. python/kzoo/_records.py mirrors these structs.
 *
 * The parent asks a Python process to describe the files' variants. A worker is a Python process
 * that imports the files, loads libkzoo-harness and calls kz_python_main. */
#ifndef KZOO_LOAD_PYTHON_H
#define KZOO_LOAD_PYTHON_H

#include "load/interpreter.h"
#include "load/python_ops.h"
#include "support/command.h"

#include <kzoo/layout.h>
#include <kzoo/variant.h>

enum { KZ_ON_CPU = 1, KZ_ON_GPU = 2 };

typedef struct {
    char name[64], help[192];
    int64_t initial, min, max, step;
} kz_python_knob;

typedef struct {
    char op[64], name[64], source_hash[64], idea[256], file[1024];
    int32_t role, precision, devices, deterministic, blocks, min_capability, excused, all_forms;
    kz_python_knob knobs[KZ_MAX_KNOBS]; /* ends at one with no name */
} kz_python_variant;

/* The rows of an output that a launch returned, in the device's memory. */
typedef struct {
    char *start; /* NULL if it returned none */
    int64_t pitch;
} kz_python_array;

/* `function` takes a trial, which the harness makes from a type and its attributes for each set of
 * inputs. `settle` takes what that raised, or returned other than None. It fills in the outcome,
 * and returns whatever keeps the returned arrays alive. */
typedef struct {
    kz_object *function, *settle, *trial_type, *trial_fields;
} kz_python_launch;

/* What Python writes for the harness to read. It holds no time. */
typedef struct {
    kz_python_launch prepared;
    int64_t status; /* of a launch, if it is not KZ_OK */
    kz_python_array returned[KZ_MAX_VIEWS];
} kz_python_outcome;

/* Asks variant number `index` whether it applies to the case in `binding`, which is JSON; or, given
 * an outcome, prepares its launches there. */
typedef kz_status (*kz_python_call)(int index, const char *binding, const int64_t *knobs,
                                    kz_python_outcome *outcome);

/* The variants and ops of some scripts. Only a process that is Python has a `call`, and can run
 * them. Any other knows of the ops only how many there are. */
typedef struct {
    const kz_python_variant *variants;
    int count;
    kz_python_call call;
    const kz_python_op *ops;
    int op_count;
    kz_python_ask ask;
} kz_python_host;

/* Starts as zeros, or with the host of this process. */
typedef struct {
    kz_python_host host;
    char *description;
    struct kz_prepared_variant *prepared;
    kz_hosted_op *ops;
} kz_python;

/* Asks a Python process for the variants. KZ_UNSUPPORTED if there is no Python to run. */
kz_status kz_learn_python_variants(kz_python *python, const kz_words *scripts);
kz_status kz_register_python(kz_python *python, kz_registrar *all);
void kz_free_python(kz_python *python);

/* The words that start kzoo inside Python, up to those of its command line. */
kz_status kz_python_command(const kz_words *scripts, kz_words *command);

#endif
