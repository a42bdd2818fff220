/* Naming a constant of this process so that another process can find the same one. */
#ifndef KZOO_LOAD_ADDRESS_H
#define KZOO_LOAD_ADDRESS_H

#include "support/files.h"

typedef struct {
    const char *object; /* the path of a shared library, or empty for the program itself */
    uintptr_t offset;
} kz_address;

/* False unless it is a constant. What a program writes while it runs would differ elsewhere. */
bool kz_find_address(const void *constant, kz_address *address);

/* The file that holds it. KZ_BAD_INPUT if that is a library that was replaced after this process
 * loaded it, since a worker would get other code. */
kz_status kz_find_object(const void *constant, kz_path *path);

/* Loads the library if need be, and keeps it. */
kz_status kz_resolve_address(kz_address address, const void **constant);

#endif
