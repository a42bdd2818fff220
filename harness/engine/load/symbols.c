#include "load/symbols.h"

#include <gelf.h>

/* The table of sections comes last in a file, so a file that was cut short is found out here. The
 * dynamic linker would die of it. */
kz_status kz_find_symbols(char *bytes, size_t size, kz_symbols *symbols) {
    elf_version(EV_CURRENT);
    *symbols = (kz_symbols){elf_memory(bytes, size)};
    const Elf64_Ehdr *header = elf64_getehdr(symbols->file);
    if (!header || header->e_type != ET_DYN)
        return kz_fail(KZ_BAD_INPUT, "it is not a 64-bit shared object");
    for (Elf_Scn *at = elf_nextscn(symbols->file, NULL); at; at = elf_nextscn(symbols->file, at)) {
        GElf_Shdr section;
        if (gelf_getshdr(at, &section) && section.sh_type == SHT_DYNSYM) {
            symbols->table = elf_getdata(at, NULL);
            symbols->count = section.sh_size / sizeof(Elf64_Sym);
            symbols->names_section = section.sh_link;
        }
    }
    bool is_whole = symbols->table && elf_strptr(symbols->file, symbols->names_section, 0);
    return is_whole ? KZ_OK : kz_fail(KZ_BAD_INPUT, "it is truncated or damaged");
}

void kz_close_symbols(kz_symbols *symbols) {
    elf_end(symbols->file);
}

const char *kz_symbol_at(const kz_symbols *symbols, size_t index, size_t *size) {
    GElf_Sym symbol = {0};
    gelf_getsym(symbols->table, (int)index, &symbol);
    *size = symbol.st_size;
    bool is_data = GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF;
    const char *name = elf_strptr(symbols->file, symbols->names_section, symbol.st_name);
    return is_data && name ? name : "";
}
