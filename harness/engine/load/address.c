#include "load/address.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    uintptr_t sought;
    kz_address *found;
} search;

/* A constant that holds pointers lies where the dynamic linker writes once, and then protects. */
static int search_object(struct dl_phdr_info *object, size_t size, void *closure) {
    const search *s = closure;
    uintptr_t offset = s->sought - object->dlpi_addr;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        bool is_constant =
            part->p_type == PT_GNU_RELRO || (part->p_type == PT_LOAD && !(part->p_flags & PF_W));
        if (is_constant && offset - part->p_vaddr < part->p_memsz) {
            *s->found = (kz_address){object->dlpi_name, offset};
            return true;
        }
    }
    return false;
}

bool kz_find_address(const void *constant, kz_address *address) {
    return dl_iterate_phdr(search_object, &(search){(uintptr_t)constant, address});
}

/* The kernel's name for it is absolute, whatever the library was loaded as. */
kz_status kz_find_object(const void *constant, kz_path *path) {
    static const char gone[] = " (deleted)";
    char line[PATH_MAX + 128];
    FILE *maps = fopen("/proc/self/maps", "re");
    path->text[0] = '\0';
    while (maps && !path->text[0] && fgets(line, sizeof line, maps)) {
        char *end, *name = strchr(line, '/');
        uintptr_t first = strtoull(line, &end, 16), last = strtoull(end + 1, NULL, 16);
        if (name && (uintptr_t)constant - first < last - first)
            kz_append(path->text, sizeof path->text, "%.*s", (int)strcspn(name, "\n"), name);
    }
    if (maps)
        fclose(maps);
    kz_address address;
    if (!kz_ends_with(path->text, gone))
        return KZ_OK;
    path->text[strlen(path->text) - strlen(gone)] = '\0';
    if (kz_find_address(constant, &address) && !*address.object)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT,
                   "%s has been replaced since this process loaded it; give the new "
                   "build another name, or start the program again",
                   path->text);
}

kz_status kz_resolve_address(kz_address address, const void **constant) {
    struct link_map *map;
    void *object = dlopen(*address.object ? address.object : NULL, RTLD_NOW | RTLD_LOCAL);
    if (!object || dlinfo(object, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return kz_fail(KZ_ENVIRONMENT, "%s", dlerror());
    *constant =
        (const void *)(map->l_addr + address.offset); /* NOLINT(performance-no-int-to-ptr) */
    return KZ_OK;
}
