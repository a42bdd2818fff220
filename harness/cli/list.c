/* `list` and `devices`: what there is to run, and where. */
#include "cli/console.h"
#include "cli/table.h"
#include "run/runner.h"

#include <inttypes.h>
#include <stdlib.h>

static void print_string(const char *key, const char *text) {
    printf("\"%s\":", key);
    if (!text || !*text) {
        printf("null");
        return;
    }
    putchar('"');
    for (; *text; text++)
        printf(*text == '"' || *text == '\\' ? "\\%c"
               : (unsigned char)*text < ' '  ? "\\u%04x"
                                             : "%c",
               *text);
    putchar('"');
}

static void print_strings(const char *const (*pairs)[2], int count) {
    for (int i = 0; i < count; i++) {
        putchar(i ? ',' : '{');
        print_string(pairs[i][0], pairs[i][1]);
    }
}

static kz_status print_variant_json(const kz_op *op, const kz_entry *entry,
                                    const kz_contender *contender) {
    const kz_variant *variant = entry->variant;
    const char *const pairs[][2] = {{"family", op->family},
                                    {"op", op->name},
                                    {"variant", variant->name},
                                    {"role", kz_role_name(variant->role)},
                                    {"runs_on", variant->device == KZ_DEVICE_CPU ? "cpu" : "gpu"},
                                    {"idea", variant->idea},
                                    {"source_hash", entry->source_hash}};
    kz_case defaults;
    kz_contender all_knobs = *contender;
    all_knobs.knobs_set = ~0U;
    char params[2 * KZ_CASE_TEXT_SIZE], knobs[KZ_CASE_TEXT_SIZE];
    KZ_TRY(kz_default_case(op, 0, &defaults));
    kz_case_json(&defaults, params, sizeof params);
    kz_knobs_json(variant, &all_knobs, knobs, sizeof knobs);
    print_strings(pairs, KZ_COUNT(pairs));
    printf(",\"params\":%s,\"knobs\":%s}\n", params, knobs);
    return KZ_OK;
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
    puts("  variants");
}

static void print_variant(const kz_variant *variant) {
    kz_word where = kz_format("%s, %s", kz_role_name(variant->role),
                              variant->device == KZ_DEVICE_CPU ? "CPU" : "GPU");
    if (variant->min_capability)
        kz_append(where.text, sizeof where.text, " sm_%d+", variant->min_capability);
    printf("    %-20s %-16s %s%s%s\n", variant->name, where.text, kz_style_code(KZ_DIM),
           variant->idea ? variant->idea : "", kz_style_code(KZ_PLAIN));
    for (int k = 0; k < kz_knob_count(variant); k++) {
        const kz_knob *knob = &variant->knobs[k];
        printf("      %-18s %-16s %s%s%s\n",
               kz_format("%s.%s=%" PRId64, variant->name, knob->name, knob->initial).text,
               kz_format("%" PRId64 " to %" PRId64, knob->min, knob->max).text,
               kz_style_code(KZ_DIM), knob->help, kz_style_code(KZ_PLAIN));
    }
}

kz_status kz_list_command(const kz_options *options) {
    const kz_registry *registry = options->registry;
    if (options->query.axis_count || options->query.knob_count)
        return kz_fail(KZ_BAD_INPUT, "list takes patterns, not axes or knobs");
    KZ_TRY(kz_check_query(registry, &options->query));
    for (int o = 0, listed = 0; o < registry->op_count; o++) {
        kz_lineup lineup;
        KZ_TRY(kz_select(registry, &options->query, registry->ops[o], &lineup));
        if (lineup.count && !options->json) {
            fputs(listed++ ? "\n" : "", stdout);
            print_op(registry->ops[o]);
        }
        for (int v = 0; v < lineup.count; v++) {
            const kz_entry *entry = &registry->entries[lineup.contenders[v].entry];
            if (options->json)
                KZ_TRY(print_variant_json(registry->ops[o], entry, &lineup.contenders[v]));
            else
                print_variant(entry->variant);
        }
    }
    return KZ_OK;
}

static void print_device_json(const kz_device_info *device) {
    kz_word id = kz_device_word(device);
    const char *const pairs[][2] = {{"id", id.text},
                                    {"device", device->name.text},
                                    {"device_uuid", device->uuid.text},
                                    {"driver", device->driver.text},
                                    {"toolkit", device->toolkit.text},
                                    {"ecc", device->ecc.text}};
    print_strings(pairs, KZ_COUNT(pairs));
    printf(",\"capability\":%s,\"power_limit_w\":%s,\"multiprocessors\":%d"
           ",\"memory_bytes\":%" PRId64 ",\"cache_bytes\":%" PRId64 "}\n",
           device->capability ? kz_format("%d", device->capability).text : "null",
           device->power_limit_w > 0 ? kz_format("%g", device->power_limit_w).text : "null",
           device->multiprocessors, device->memory_bytes, device->cache_bytes);
}

static kz_status print_opened(const kz_options *options, kz_runner *runner, int device) {
    KZ_TRY(kz_runner_open(runner, device));
    if (options->json) {
        print_device_json(&runner->info);
    } else {
        printf("%-4s ", kz_device_word(&runner->info).text);
        kz_print_device(&runner->info);
    }
    return KZ_OK;
}

static kz_status print_devices(const kz_options *options, kz_runner *runner) {
    int gpus = 0;
    KZ_TRY(print_opened(options, runner, KZ_CPU_INDEX));
    KZ_TRY(kz_runner_count_gpus(runner, &gpus));
    if (gpus == 0 && options->require_gpu)
        return kz_fail(KZ_ENVIRONMENT, "no GPU: %s", kz_message());
    if (gpus == 0)
        kz_notice("no GPU: %s", kz_message());
    kz_status status = KZ_OK;
    for (int device = 0; device < gpus; device++)
        if (print_opened(options, runner, device) != KZ_OK) {
            kz_notice("%s", kz_message());
            status = kz_fail(KZ_ENVIRONMENT, "not every GPU can be used");
        }
    return status;
}

kz_status kz_devices_command(const kz_options *options) {
    kz_runner runner = {.registry = options->registry, .timeout_seconds = options->timeout};
    kz_status status = print_devices(options, &runner);
    kz_runner_close(&runner);
    return status;
}
