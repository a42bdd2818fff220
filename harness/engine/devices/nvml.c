/* NVML's header is not in every toolkit, so the few calls used here are declared by hand. All of
 * them return 0 on success. */
#include "devices/nvml.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>

enum { CLOCK_SM = 1, CLOCK_MEMORY = 2, SENSOR_GPU = 0, INSUFFICIENT_SIZE = 7 };

/* The reasons that slow a busy card. Idling and clocks set on purpose are not among them. */
static const struct {
    uint64_t bits;
    const char *name;
} reasons[] = {
    {0x04, "power cap"}, {0x08, "hardware slowdown"}, {0x60, "thermal"}, {0x80, "power brake"}};

static void *library;

/* Calls a function of NVML's that has the given parameters; 1 if this driver lacks it. */
#define CALL(name, parameters, ...)                                                                \
    (dlsym(library, name) ? ((int(*) parameters)dlsym(library, name))(__VA_ARGS__) : 1)

/* CUDA gives a UUID's bytes alone, and NVML names a MIG instance with a prefix of its own. Clocks
 * and power are then the whole card's. */
static kz_nvml_card find_card(const char *uuid) {
    const kz_word names[] = {kz_format("%s", uuid), kz_format("MIG%s", uuid + strcspn(uuid, "-"))};
    for (int i = 0; i < KZ_COUNT(names); i++) {
        void *instance, *whole;
        if (CALL("nvmlDeviceGetHandleByUUID", (const char *, void **), names[i].text, &instance))
            continue;
        if (CALL("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", (void *, void **), instance,
                 &whole))
            whole = instance;
        return (kz_nvml_card){whole, instance};
    }
    return (kz_nvml_card){0};
}

kz_nvml_card kz_nvml_attach(kz_device_info *info) {
    library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library || CALL("nvmlInitWithFlags", (unsigned), 0) != 0)
        return (kz_nvml_card){0};
    char version[80];
    if (CALL("nvmlSystemGetDriverVersion", (char *, unsigned), version, sizeof version) == 0)
        info->driver = kz_format("%s", version);
    kz_nvml_card found = find_card(info->uuid.text);
    void *card = found.whole;
    if (!card)
        return found;
    unsigned milliwatts;
    if (CALL("nvmlDeviceGetEnforcedPowerLimit", (void *, unsigned *), card, &milliwatts) == 0)
        info->power_limit_w = milliwatts / 1000.0;
    int current, pending;
    if (CALL("nvmlDeviceGetEccMode", (void *, int *, int *), card, &current, &pending) == 0)
        info->ecc = kz_format("%s", current ? "on" : "off");
    return found;
}

static int reading(const char *name, void *card, int which) {
    unsigned value;
    return CALL(name, (void *, int, unsigned *), card, which, &value) == 0 ? (int)value : 0;
}

/* Linux gives the first namespace of process ids a fixed number. */
static bool is_in_container(void) {
    const ino_t first_namespace = 0xEFFFFFFC;
    struct stat own;
    return stat("/proc/self/ns/pid", &own) != 0 || own.st_ino != first_namespace;
}

/* Asking for none of the list gives its length. A list that lacks even this process shows nothing,
 * and a container's lacks those of other containers. */
static int count_others(void *instance) {
    unsigned count = 0;
    int answer = CALL("nvmlDeviceGetComputeRunningProcesses_v3", (void *, unsigned *, void *),
                      instance, &count, NULL);
    if (answer != INSUFFICIENT_SIZE || (count == 1 && is_in_container()))
        return -1;
    return (int)count - 1;
}

kz_readings kz_nvml_sense(kz_nvml_card found) {
    void *card = found.whole;
    if (!card)
        return (kz_readings){0};
    kz_readings now = {.known = true,
                       .sm_mhz = reading("nvmlDeviceGetClockInfo", card, CLOCK_SM),
                       .memory_mhz = reading("nvmlDeviceGetClockInfo", card, CLOCK_MEMORY),
                       .temperature_c = reading("nvmlDeviceGetTemperature", card, SENSOR_GPU),
                       .other_processes = count_others(found.instance)};
    unsigned long long all;
    if (CALL("nvmlDeviceGetCurrentClocksThrottleReasons", (void *, unsigned long long *), card,
             &all) == 0)
        for (int i = 0; i < KZ_COUNT(reasons); i++)
            now.throttle |= all & reasons[i].bits;
    return now;
}

kz_status kz_nvml_joules(kz_nvml_card found, double *joules) {
    unsigned long long millijoules;
    if (!found.whole || CALL("nvmlDeviceGetTotalEnergyConsumption", (void *, unsigned long long *),
                             found.whole, &millijoules) != 0)
        return kz_fail(KZ_UNSUPPORTED, "NVML has no energy counter for this card");
    *joules = (double)millijoules / 1000;
    return KZ_OK;
}

kz_word kz_throttle_text(uint64_t throttle) {
    kz_word word = {""};
    for (int i = 0; i < KZ_COUNT(reasons); i++)
        if (throttle & reasons[i].bits)
            kz_append(word.text, sizeof word.text, "%s%s", word.text[0] ? ", " : "",
                      reasons[i].name);
    return word;
}
