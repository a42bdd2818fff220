/* `devices`: where there is to run. */
#include "cli/console.h"
#include "cli/options.h"
#include "support/json.h"
#include "tables/table.h"

#include <inttypes.h>

static void print_device_json(const kz_device_info *device) {
    kz_word id = kz_device_word(device);
    const char *const pairs[][2] = {{"id", id.text},
                                    {"device", device->name.text},
                                    {"device_uuid", device->uuid.text},
                                    {"driver", device->driver.text},
                                    {"toolkit", device->toolkit.text},
                                    {"ecc", device->ecc.text}};
    kz_print_json_texts(stdout, pairs, KZ_COUNT(pairs));
    printf(",\"capability\":%s,\"power_limit_w\":%s,\"multiprocessors\":%d"
           ",\"memory_bytes\":%" PRId64 ",\"cache_bytes\":%" PRId64 "}\n",
           device->capability ? kz_format("%d", device->capability).text : "null",
           device->power_limit_w > 0 ? kz_format("%g", device->power_limit_w).text : "null",
           device->multiprocessors, device->memory_bytes, device->cache_bytes);
}

static kz_status print_device(const kz_options *options, int device) {
    kz_device_info info;
    KZ_TRY(kz_harness_describe_device(options->harness, device, &info));
    if (options->json) {
        print_device_json(&info);
    } else {
        printf("%-4s ", kz_device_word(&info).text);
        kz_print_device(stdout, &info);
    }
    return KZ_OK;
}

static kz_status run(const kz_options *options) {
    int gpus = 0;
    KZ_TRY(print_device(options, KZ_CPU_INDEX));
    KZ_TRY(kz_harness_count_gpus(options->harness, &gpus));
    if (gpus == 0 && options->request.require_gpu)
        return kz_fail(KZ_ENVIRONMENT, "no GPU: %s", kz_message());
    if (gpus == 0)
        kz_notice("no GPU: %s", kz_message());
    kz_status status = KZ_OK;
    for (int device = 0; device < gpus; device++)
        if (print_device(options, device) != KZ_OK) {
            kz_notice("%s", kz_message());
            status = kz_fail(KZ_ENVIRONMENT, "not every GPU can be used");
        }
    return status;
}

KZ_COMMAND(devices, .order = 20, .run = run, .summary = "show the CPU and each GPU",
           .description = "The first column is what --device takes.\n",
           .examples = "  kzoo devices\n"
                       "  kzoo devices --require-gpu --json\n",
           .shared = "--require-gpu --json");
