/* NVML's header is not in every toolkit, so the few calls used here are declared by hand. All of
 * them return 0 on success. */
#include "devices/nvml.h"

#include <dlfcn.h>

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

void *kz_nvml_attach(kz_device_info *info) {
    void *card = NULL;
    library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library || CALL("nvmlInitWithFlags", (unsigned), 0) != 0)
        return NULL;
    char version[80];
    if (CALL("nvmlSystemGetDriverVersion", (char *, unsigned), version, sizeof version) == 0)
        info->driver = kz_format("%s", version);
    if (CALL("nvmlDeviceGetHandleByUUID", (const char *, void **), info->uuid.text, &card) != 0)
        return NULL;
    unsigned milliwatts;
    if (CALL("nvmlDeviceGetEnforcedPowerLimit", (void *, unsigned *), card, &milliwatts) == 0)
        info->power_limit_w = milliwatts / 1000.0;
    int current, pending;
    if (CALL("nvmlDeviceGetEccMode", (void *, int *, int *), card, &current, &pending) == 0)
        info->ecc = kz_format("%s", current ? "on" : "off");
    return card;
}

static int reading(const char *name, void *card, int which) {
    unsigned value;
    return CALL(name, (void *, int, unsigned *), card, which, &value) == 0 ? (int)value : 0;
}

/* Asking for none of the list gives its length. Process ids would be no help in a container. */
static int process_count(const char *name, void *card) {
    unsigned count = 0;
    return CALL(name, (void *, unsigned *, void *), card, &count, NULL) == INSUFFICIENT_SIZE
               ? (int)count
               : 0;
}

kz_readings kz_nvml_sense(void *card) {
    if (!card)
        return (kz_readings){0};
    int processes = process_count("nvmlDeviceGetComputeRunningProcesses_v3", card);
    kz_readings now = {.known = true,
                       .sm_mhz = reading("nvmlDeviceGetClockInfo", card, CLOCK_SM),
                       .memory_mhz = reading("nvmlDeviceGetClockInfo", card, CLOCK_MEMORY),
                       .temperature_c = reading("nvmlDeviceGetTemperature", card, SENSOR_GPU),
                       .other_processes = (int)kz_max(processes - 1, 0)};
    unsigned long long all;
    if (CALL("nvmlDeviceGetCurrentClocksThrottleReasons", (void *, unsigned long long *), card,
             &all) == 0)
        for (int i = 0; i < KZ_COUNT(reasons); i++)
            now.throttle |= all & reasons[i].bits;
    return now;
}

kz_word kz_throttle_text(uint64_t throttle) {
    kz_word word = {""};
    for (int i = 0; i < KZ_COUNT(reasons); i++)
        if (throttle & reasons[i].bits)
            kz_append(word.text, sizeof word.text, "%s%s", word.text[0] ? ", " : "",
                      reasons[i].name);
    return word;
}
