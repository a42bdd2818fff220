/* kzoo with the libkzoo of tuned_library.h. `tuned_zoo call ROWS [KNOB]` calls the op as a program
 * would, and prints what ran. In the environment, EDITED changes the hash of a variant, SHIPPED
 * names a table that is to count as shipped, and BLOCKS and UNSTEADY change what `rival` declares.
 */
#include "support/text.h"
#include "tuned_library.h"

#include <kzoo/harness.h>

#include <stdio.h>

extern const kz_op kz_op_swiglu_fwd;

/* ALPHA makes a call that `rival` declines, and NO_WORKSPACE one that it does not fit. */
static kz_status call(int argc, char **argv) {
    static float a[64], b[64], c[64];
    static _Alignas(256) char scratch[1024];
    const int64_t knob = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    kz_context context = {sizeof context, KZ_DEVICE_CPU, .workspace = scratch,
                          .knobs = argc > 3 ? &knob : NULL};
    kz_swiglu_fwd_args args = {sizeof args, KZ_F32, strtol(argv[2], NULL, 10), 8, a, b, c, 8, 8, 8};
    args.alpha = getenv("ALPHA") ? 2 : 0;
    if (!getenv("NO_WORKSPACE"))
        KZ_TRY(kz_dispatch_workspace("swiglu_fwd", &args, &context, &context.workspace_bytes));
    const kz_variant *chosen;
    int64_t values[KZ_MAX_KNOBS];
    KZ_TRY(kz_dispatch_choice("swiglu_fwd", &args, &context, false, &chosen, values));
    KZ_TRY(kz_swiglu_fwd(&args, &context));
    kz_word ran = kz_format("%s", kz_message());
    if (strcmp(ran.text, kz_format("%s %d", chosen->name, (int)values[0]).text) != 0)
        return kz_fail(KZ_FAILED, "%s ran, and kz_dispatch_choice gave another", ran.text);
    return KZ_OK;
}

int main(int argc, char **argv) {
    static const kz_op *const ops[] = {&kz_op_swiglu_fwd};
    static const kz_registered variants[] = {{&ranked, hashes[0]}, {&rival, hashes[1]}};
    static const kz_registry registry = {ops, 1, variants, 2};
    const char *edited = getenv("EDITED"), *table = getenv("SHIPPED");
    rival.blocks = getenv("BLOCKS");
    rival.deterministic = !getenv("UNSTEADY");
    if (edited)
        hashes[strcmp(edited, "rival") == 0][0] = '1';
    FILE *file = table ? fopen(table, "re") : NULL;
    if (file) {
        shipped[fread(shipped, 1, sizeof shipped - 1, file)] = '\0';
        fclose(file);
    }
    if (argc < 3 || strcmp(argv[1], "call") != 0)
        return kz_main(argc, argv, &registry);
    kz_status status = call(argc, argv);
    puts(kz_message());
    return (int)status;
}
