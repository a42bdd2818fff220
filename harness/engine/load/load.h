/* The loader: the user's ops and variants, added to a registry.
 *
 * The parent compiles and opens the files, and notes each step as words. A worker repeats the steps
 * from those words, and refuses to serve unless it arrives at the same registry. */
#ifndef KZOO_LOAD_H
#define KZOO_LOAD_H

#include "load/address.h"
#include "load/origins.h"
#include "load/plugin.h"
#include "load/python.h"

typedef struct {
    const kz_listener *listener;
    kz_registrar registrar;
    int compiled_ops;
    int built_in_count, compiled_count; /* of the variants: those come first, and Python's last */
    kz_words names;                     /* of the files, as they were given */
    kz_words paths, scripts;            /* the real ones: of all files, and of those in Python */
    kz_words steps;
    kz_words unhosted; /* after KZ_UNSUPPORTED, the scripts that only a Python process can load */
    kz_words hashes;   /* of the variants that were added by their address */
    kz_plugin *plugins;
    kz_python python;
    kz_origins origins;
} kz_loader;

/* The loader starts as zeros. `host` is NULL unless this process is Python. */
kz_status kz_open_loader(kz_loader *loader, const kz_registry *base, const kz_listener *listener,
                         const kz_python_host *host);
void kz_close_loader(kz_loader *loader);

/* These add all or nothing. The files end with NULL. */
kz_status kz_load_files(kz_loader *loader, const char *const *files);
kz_status kz_load_constant(kz_loader *loader, kz_address address, bool is_op);

/* Gives a loader that has loaded no file these Python ops and variants, in place of those that it
 * had. With no host, or after a failure, it has none. */
kz_status kz_replace_python(kz_loader *loader, const kz_python_host *host);

/* The words from which kz_repeat_loads makes the same registry. */
void kz_add_load_words(const kz_loader *loader, kz_words *words);
kz_status kz_repeat_loads(kz_loader *loader, int count, char **words);

#endif
