#include "load/symbols.h"

#include <elf.h>
#include <string.h>

static bool lies_within(uint64_t offset, uint64_t bytes, size_t size) {
    return offset <= size && bytes <= size - offset;
}

static Elf64_Shdr section_at(const char *bytes, const Elf64_Ehdr *header, size_t index) {
    Elf64_Shdr section;
    memcpy(&section, bytes + header->e_shoff + index * sizeof section, sizeof section);
    return section;
}

/* The table of sections comes last in a file, so a file that was cut short is found out here. The
 * dynamic linker would die of it. */
kz_status kz_find_symbols(const char *bytes, size_t size, kz_symbols *symbols) {
    Elf64_Ehdr header = {0};
    memcpy(&header, bytes, size < sizeof header ? size : sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_type != ET_DYN)
        return kz_fail(KZ_BAD_INPUT, "it is not a 64-bit shared object");
    bool whole = lies_within(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), size);
    for (size_t i = 0; whole && i < header.e_shnum; i++) {
        Elf64_Shdr table = section_at(bytes, &header, i);
        if (table.sh_type != SHT_DYNSYM || table.sh_link >= header.e_shnum)
            continue;
        Elf64_Shdr names = section_at(bytes, &header, table.sh_link);
        if (!lies_within(table.sh_offset, table.sh_size, size) ||
            !lies_within(names.sh_offset, names.sh_size, size))
            break;
        *symbols = (kz_symbols){bytes, bytes + names.sh_offset, table.sh_offset,
                                table.sh_size / sizeof(Elf64_Sym), names.sh_size};
        return KZ_OK;
    }
    return kz_fail(KZ_BAD_INPUT, "it is truncated or damaged");
}

const char *kz_symbol_at(const kz_symbols *symbols, size_t index, size_t *size) {
    Elf64_Sym symbol;
    memcpy(&symbol, symbols->bytes + symbols->table + index * sizeof symbol, sizeof symbol);
    *size = symbol.st_size;
    bool is_data = ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF;
    return is_data && symbol.st_name < symbols->names_size ? symbols->names + symbol.st_name : "";
}
