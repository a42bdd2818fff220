/* UTF-8 from files and from users, none of which is trusted to be well formed. */
#ifndef KZOO_SUPPORT_UTF8_H
#define KZOO_SUPPORT_UTF8_H

#include <stdbool.h>

/* The bytes of the character that the text starts with; 0 if it is malformed. */
int kz_character_length(const char *text);

/* The same, but 0 for a control character too, and for one that is barred from XML. */
int kz_letter_size(const char *text);

/* Well formed, with no control characters. */
bool kz_is_plain_text(const char *text);

#endif
