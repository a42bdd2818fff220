/* The CPython around a worker, as far as the harness calls it. Its functions are found at run time,
 * so kzoo builds without Python's headers and works with any version.
 *
 * The harness keeps the interpreter's lock. Python's threads, finalisers, hooks and signal handlers
 * therefore run only within the calls below, and within a kz_python_call. */
#ifndef KZOO_LOAD_INTERPRETER_H
#define KZOO_LOAD_INTERPRETER_H

#include <kzoo/base.h>

typedef struct kz_object kz_object; /* a PyObject */

/* Takes the lock, and gives it back. `rehearse` is for kz_rehearse, and returns None. */
kz_status kz_enter_python(kz_object *rehearse);
void kz_leave_python(void);

void kz_keep_object(kz_object *object);
/* Accepts NULL, and leaves it. It may run finalisers. */
void kz_drop_object(kz_object **object);

/* Passes `argument` unless it is NULL. The result is the caller's to drop, and NULL for None. If
 * the function raised, the answer is false and the result is the exception. */
bool kz_call_object(kz_object *function, kz_object *argument, kz_object **result);

/* A plain dict that nothing in Python refers to, or NULL. */
kz_object *kz_copy_dict(kz_object *dict);

/* An instance whose attributes are those in such a dict, and `seed` unless that has one. No
 * bytecode runs. */
kz_status kz_make_instance(kz_object *type, kz_object *fields, uint64_t seed, kz_object **made);

/* Learns which other threads Python has, and says whether it has any. It may run audit hooks. */
bool kz_note_threads(void);

/* Waits for those threads to end the work that needs no lock, such as a call into NumPy. Says
 * whether any was at work. */
bool kz_await_threads(void);

/* Lends them the lock until they are idle, or for a moment if they never are. */
void kz_run_threads(void);

/* Brings the interpreter back into a cache that was emptied for a cold sample. Gives the kz_seconds
 * at which to start a clock: those after it, unless a variant's code may have run meanwhile. */
double kz_rehearse(void);

#endif
