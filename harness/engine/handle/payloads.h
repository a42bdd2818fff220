/* A handle whose Python ops and variants change while its worker lives. python/kzoo/call uses it.
 *
 * A payload is whatever the two Pythons leave for each other in one open file. The worker loads it
 * first, since only there may a user's code run, and describes what it found. The parent adopts
 * that description, plans and runs, and then drops the payload. */
#ifndef KZOO_HANDLE_PAYLOADS_H
#define KZOO_HANDLE_PAYLOADS_H

#include "handle/handle.h"

/* Gives the descriptor of a new file that has no name. Not every Python can make one. */
kz_status kz_make_payload(int *payload);

/* It has none of the zoo. `program` starts a worker, which inherits the descriptor `payload`. */
kz_status kz_open_for_payloads(const char *const *program, int payload,
                               const volatile sig_atomic_t *interrupted, kz_harness **harness);

/* With KZ_DEVICE_LOST, the payload's code crashed or hung. */
kz_status kz_load_payload(kz_harness *harness, int device, double timeout);

/* The host must last until the payload is dropped. The results get the commit of the file that its
 * first variant names, if it is to be `recorded`. */
kz_status kz_adopt_payload(kz_harness *harness, const kz_python_host *host, bool recorded);

/* Empty the file first. A worker that cannot return to its first state is stopped. */
void kz_drop_payload(kz_harness *harness);

/* For a forked copy of the parent, which must not use or close the handle afterwards. */
void kz_disown_harness(kz_harness *harness);

/* Loads the payload. It leaves `host` as NULL if the file is empty. */
typedef kz_status (*kz_payload_reader)(const kz_python_host **host);

/* The worker's main function. `argv` is that of kz_serve_parent. */
kz_status kz_serve_payloads(char **argv, kz_payload_reader read, kz_object *rehearse);

#endif
