#include "support/prefix.h"

#include "support/text.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The program, or the shared library if this code is in one. */
static const char *own_file(void) {
    static const char anchor = 0;
    Dl_info info;
    struct link_map *map = NULL;
    dladdr1(&anchor, &info, (void **)&map, RTLD_DL_LINKMAP);
    return map && map->l_name[0] ? map->l_name : "/proc/self/exe";
}

kz_status kz_installed_path(const char *relative, char path[PATH_MAX]) {
    char folder[PATH_MAX];
    if (!realpath(own_file(), folder))
        return kz_fail(KZ_ENVIRONMENT, "cannot tell where this program lies");
    for (int level = 0; level < 2 && strrchr(folder, '/'); level++) {
        *strrchr(folder, '/') = '\0';
        path[0] = '\0';
        kz_append(path, PATH_MAX, "%s/%s", folder, relative);
        if (access(path, F_OK) == 0)
            return KZ_OK;
    }
    return kz_fail(KZ_ENVIRONMENT, "%s is missing: run `make`, or install all of kzoo", path);
}
