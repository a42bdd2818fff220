/* The data that a shared object exports, read without loading it. */
#ifndef KZOO_LOAD_SYMBOLS_H
#define KZOO_LOAD_SYMBOLS_H

#include <kzoo/base.h>

typedef struct {
    const char *bytes, *names;
    size_t table, count, names_size;
} kz_symbols;

/* KZ_BAD_INPUT unless the bytes, which a zero must follow, are a whole shared object. */
kz_status kz_find_symbols(const char *bytes, size_t size, kz_symbols *symbols);

/* The name and size of symbol `index`. The name is empty unless it is data defined in this file. */
const char *kz_symbol_at(const kz_symbols *symbols, size_t index, size_t *size);

#endif
