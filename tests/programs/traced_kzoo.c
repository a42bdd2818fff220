/* kzoo, on a CPU that has a GPU's CUPTI and NVML: those of tests/fakes/. The linker puts the
 * function below in the place of kz_open_cpu.
 *
 * Each interval of the clock holds a memset of 1 us, then `scan` twice for 10 us each, and `sum`,
 * which starts 2 us before the second of those ends and goes on for SUM_US after it. Work of the
 * harness's lies on both sides. While CUPTI is attached, the clock is a second slow. */
#include "devices/cupti.h"
#include "devices/nvml.h"
#include "support/command.h"

#include <dlfcn.h>
#include <kzoo/harness.h>

static kz_device plain;
static kz_nvml_card card;

static void *find_in_fake(const char *name) {
    void *library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
    return library ? dlsym(library, name) : NULL;
}

static void run(const char *name, int64_t start_us, int64_t length_us) {
    static int64_t now_us = 1000;
    void (*fake_run)(const char *, int64_t, int64_t);
    *(void **)&fake_run = find_in_fake("fake_run");
    now_us += start_us + length_us;
    if (fake_run)
        fake_run(name, 1000 * (now_us - length_us), 1000 * now_us);
}

static kz_status stamp(kz_device *device, int which) {
    if (which == 0) {
        run("kzoo_gate", 1, 50);
        run("kzoo_clock_start", 1, 1);
    } else {
        run(NULL, 1, 1);
        for (int i = 0; i < 2; i++)
            run("_ZN12_GLOBAL__N_14scanIfLi4EEEvPKT_", 1, 10);
        run("sum", -2, 2 + strtol(kz_variable("SUM_US", "4"), NULL, 10));
        run("kzoo_clock_stop", 1, 1);
        run("kzoo_digest", 1, 7);
    }
    return plain.stamp(device, which);
}

static kz_status elapsed(kz_device *device, double *microseconds) {
    int (*is_attached)(void);
    *(void **)&is_attached = find_in_fake("fake_is_attached");
    KZ_TRY(plain.elapsed(device, microseconds));
    *microseconds += is_attached && is_attached() ? 1e6 : 0;
    return KZ_OK;
}

static kz_status begin_trace(kz_device *device) {
    return kz_attach_cupti(13);
}

static kz_status read_trace(kz_device *device, kz_trace *trace) {
    return kz_read_cupti(trace);
}

static void end_trace(kz_device *device) {
    kz_detach_cupti();
}

static kz_status read_joules(kz_device *device, double *joules) {
    return kz_nvml_joules(card, joules);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
kz_status __real_kz_open_cpu(kz_device **opened);

kz_status __wrap_kz_open_cpu(kz_device **opened) {
    KZ_TRY(__real_kz_open_cpu(opened));
    kz_device *device = *opened;
    plain = *device;
    card = kz_nvml_attach(&(kz_device_info){.uuid = {"GPU-1"}});
    device->stamp = stamp;
    device->elapsed = elapsed;
    device->begin_trace = begin_trace;
    device->read_trace = read_trace;
    device->end_trace = end_trace;
    device->read_joules = read_joules;
    device->multiprocessor = (kz_multiprocessor){2048, 32, 65536, 228 << 10, 1024};
    return KZ_OK;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

int main(int argc, char **argv) {
    return kz_main(argc, argv, &kz_zoo);
}
