/* The message that goes with a thread's last failure. */
#include <kzoo/base.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[KZ_MESSAGE_SIZE];

void kz_set_message(const char *format, ...) {
    char next[KZ_MESSAGE_SIZE]; /* apart, because an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next, sizeof next, format, arguments);
    va_end(arguments);
    memcpy(message, next, strlen(next) + 1);
}

const char *kz_message(void) {
    return message;
}
