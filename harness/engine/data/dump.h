/* --dump: a launch's buffers as .npy files, a folder for each variant.
 *
 * Outputs are as the launch left them, and inputs as it got them. A buffer that is both has both:
 * NAME.npy and NAME.before.npy. */
#ifndef KZOO_DUMP_H
#define KZOO_DUMP_H

#include "model/query.h"

/* What a job is to dump. */
typedef struct {
    char root[2048]; /* empty for nothing */
    bool passes;     /* as well as failures */
    bool wanted[KZ_MAX_TRIALS];
} kz_dump_order;

typedef struct {
    char path[4096];
} kz_dump_folder;

/* ROOT/OP/VARIANT; or ROOT/OP/VARIANT.KNOB=V, where the trials have several settings of it. */
kz_dump_folder kz_dump_folder_of(const kz_dump_order *order, const kz_registry *registry,
                                 const kz_trial_list *trials, int trial);

/* Takes dense buffers on the host. With no outputs, removes those of an earlier dump. */
kz_status kz_dump(const char *folder, const kz_buffers *inputs, const kz_buffers *outputs);

#endif
