/* `list`: what there is to run. */
#include "cli/console.h"
#include "cli/options.h"
#include "data/array.h"
#include "support/json.h"

#include <inttypes.h>

static const char *runs_on(const kz_registered *registered) {
    if (registered->on_any_device)
        return "any";
    return registered->variant->device == KZ_DEVICE_CPU ? "cpu" : "gpu";
}

static kz_status print_variant_json(const kz_op *op, const kz_registered *registered,
                                    const kz_planned_trial *trial) {
    const kz_variant *variant = registered->variant;
    const char *const pairs[][2] = {{"family", op->family},
                                    {"op", op->name},
                                    {"variant", variant->name},
                                    {"role", kz_role_name(variant->role)},
                                    {"precision", kz_precision_name(variant->precision)},
                                    {"runs_on", runs_on(registered)},
                                    {"idea", variant->idea},
                                    {"source_hash", registered->source_hash}};
    kz_case defaults;
    kz_planned_trial all_knobs = *trial;
    all_knobs.knobs_set = ~0U;
    char params[2 * KZ_CASE_TEXT_SIZE], knobs[KZ_CASE_TEXT_SIZE];
    KZ_TRY(kz_default_case(op, 0, &defaults));
    kz_case_json(&defaults, params, sizeof params);
    kz_knobs_json(variant, &all_knobs, knobs, sizeof knobs);
    kz_print_json_texts(stdout, pairs, KZ_COUNT(pairs));
    printf(",\"params\":%s,\"knobs\":%s}\n", params, knobs);
    return KZ_OK;
}

static void print_buffers(const kz_op *op) {
    static const char *const uses[] = {[KZ_IN] = "in", [KZ_OUT] = "out", [KZ_IN_OUT] = "in, out"};
    kz_case defaults;
    kz_layout layout;
    if (kz_default_case(op, 0, &defaults) != KZ_OK || kz_case_layout(&defaults, &layout) != KZ_OK)
        return;
    puts("  buffers, at those defaults");
    for (const kz_view *view = layout.views; view < layout.views + layout.view_count; view++)
        printf("    %-20s %-16s %s %s\n", view->name, uses[view->access], kz_type_name(view->type),
               kz_shape_text(view->shape.rank, view->shape.extent).text);
}

static void print_op(const kz_op *op) {
    printf("%s%s%s (%s): %s\n  axes\n", kz_style_code(KZ_BOLD), op->name, kz_style_code(KZ_PLAIN),
           op->family, op->summary);
    for (int a = 0; a < kz_axis_count(op); a++) {
        const kz_axis *axis = kz_axis_at(op, a);
        char range[256];
        kz_describe_range(axis, range, sizeof range);
        printf("    %-20s %-16s %s%s%s\n", kz_format("%s=%s", axis->name, axis->initial).text,
               range, kz_style_code(KZ_DIM), axis->help, kz_style_code(KZ_PLAIN));
    }
    print_buffers(op);
    puts("  variants");
}

static void print_variant(const kz_registered *registered) {
    const kz_variant *variant = registered->variant;
    const char *device = variant->device == KZ_DEVICE_CPU ? "CPU" : "GPU";
    kz_word where = kz_format("%s, %s", kz_role_name(variant->role),
                              registered->on_any_device ? "CPU, GPU" : device);
    if (variant->min_capability)
        kz_append(where.text, sizeof where.text, " sm_%d+", variant->min_capability);
    printf("    %-20s %-16s ", variant->name, where.text);
    if (variant->precision != KZ_PRECISION_F32)
        printf("(precision %s)%s", kz_precision_name(variant->precision), variant->idea ? " " : "");
    printf("%s%s%s\n", kz_style_code(KZ_DIM), variant->idea ? variant->idea : "",
           kz_style_code(KZ_PLAIN));
    for (int k = 0; k < kz_knob_count(variant); k++) {
        const kz_knob *knob = &variant->knobs[k];
        printf("      %-18s %-16s %s%s%s\n",
               kz_format("%s.%s=%" PRId64, variant->name, knob->name, knob->initial).text,
               kz_format("%" PRId64 " to %" PRId64, knob->min, knob->max).text,
               kz_style_code(KZ_DIM), knob->help, kz_style_code(KZ_PLAIN));
    }
}

static kz_status run(const kz_options *options) {
    const kz_registry *registry = options->registry;
    if (options->query.axis_count || options->query.knob_count)
        return kz_fail(KZ_BAD_INPUT, "list takes patterns, not axes or knobs");
    KZ_TRY(kz_check_query(registry, &options->query));
    for (int o = 0, listed = 0; o < registry->op_count; o++) {
        kz_trial_list trials;
        KZ_TRY(kz_select(registry, &options->query, registry->ops[o], &trials));
        if (trials.count && !options->json) {
            fputs(listed++ ? "\n" : "", stdout);
            print_op(registry->ops[o]);
        }
        for (int v = 0; v < trials.count; v++) {
            const kz_registered *registered = &registry->variants[trials.items[v].variant];
            if (options->json)
                KZ_TRY(print_variant_json(registry->ops[o], registered, &trials.items[v]));
            else
                print_variant(registered);
        }
    }
    return KZ_OK;
}

KZ_COMMAND(list, .order = 10, .run = run, .arguments = "[PATTERN...]", .selects = true,
           .summary = "show the ops, with their axes, buffers, variants and knobs",
           .description = "PATTERN is a family, an op or op/variant, with * as a wildcard.\n",
           .examples = "  kzoo list\n"
                       "  kzoo list '*/naive' --json\n",
           .shared = "--load --json" KZ_PROBLEM_OPTIONS);
