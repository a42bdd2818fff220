#include "load/address.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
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

kz_status kz_find_object(kz_address address, kz_path *path) {
    kz_path named = {"/proc/self/exe"}, folder = {""};
    void *library = *address.object ? dlopen(address.object, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library) {
        dlinfo(library, RTLD_DI_ORIGIN, folder.text);
        dlclose(library);
        named = kz_join(folder.text, kz_last_name(address.object));
    }
    if (!realpath(named.text, path->text))
        return kz_fail(KZ_ENVIRONMENT, "cannot find %s: %s", named.text, strerror(errno));
    return KZ_OK;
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
