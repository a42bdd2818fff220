#include "support/listener.h"

#include <stdarg.h>
#include <stdio.h>

void kz_tell(const kz_listener *listener, const char *format, ...) {
    char text[2 * KZ_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (listener->notice)
        listener->notice(listener->closure, text);
}

void kz_tell_progress(const kz_listener *listener, int done, int total, const char *current) {
    if (listener->progress)
        listener->progress(listener->closure, done, total, current);
}
