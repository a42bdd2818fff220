/* Telling the caller what is worth knowing, though it is no result and no error. */
#ifndef KZOO_LISTENER_H
#define KZOO_LISTENER_H

#include <kzoo/harness.h>

void kz_tell(const kz_listener *listener, const char *format, ...) KZ_PRINTF(2, 3);
void kz_tell_progress(const kz_listener *listener, int done, int total, const char *current);

#endif
