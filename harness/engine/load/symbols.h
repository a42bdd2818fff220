/* The data that a shared object exports, read without loading it. */
#ifndef KZOO_LOAD_SYMBOLS_H
#define KZOO_LOAD_SYMBOLS_H

#include <kzoo/base.h>

#include <libelf.h>

typedef struct {
    Elf *file;
    Elf_Data *table;
    size_t count, names_section;
} kz_symbols;

/* KZ_BAD_INPUT unless the bytes are a whole shared object. They must outlive the symbols. Close
 * those whatever this returns. */
kz_status kz_find_symbols(char *bytes, size_t size, kz_symbols *symbols);
void kz_close_symbols(kz_symbols *symbols);

/* The name and size of symbol `index`. The name is empty unless it is data defined in this file. */
const char *kz_symbol_at(const kz_symbols *symbols, size_t index, size_t *size);

#endif
