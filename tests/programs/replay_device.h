/* What the replay buffer's test programs share: the device that the command line names, and arrays
 * carved from one block of its memory. */
#ifndef KZOO_TEST_REPLAY_DEVICE_H
#define KZOO_TEST_REPLAY_DEVICE_H

#include "devices/device.h"

#include <replay/replay.h>
#include <stdio.h>
#include <string.h>

static inline kz_status put(kz_device *device, void *to, const void *from, int64_t bytes) {
    if (device->upload)
        return device->upload(device, to, from, bytes);
    memcpy(to, from, (size_t)bytes);
    return KZ_OK;
}

static inline kz_status get(kz_device *device, void *to, const void *from, int64_t bytes) {
    if (device->download)
        return device->download(device, to, from, bytes);
    memcpy(to, from, (size_t)bytes);
    return KZ_OK;
}

/* Arrays are aligned to 8 bytes and no more, so neighbours lie close enough to be hit. */
static inline void *carve(char **next, int64_t bytes) {
    char *start = *next;
    *next += kz_divide_up(bytes, 8) * 8;
    return start;
}

static inline kz_transitions carve_rows(char **next, const kz_replay_ring *ring, int64_t rows) {
    kz_transitions arrays;
    arrays.obs = carve(next, rows * ring->obs_size * kz_type_size(ring->obs_type));
    arrays.next_obs = carve(next, rows * ring->obs_size * kz_type_size(ring->obs_type));
    arrays.action = carve(next, rows * ring->action_size * 4);
    arrays.reward = carve(next, rows * 4);
    arrays.terminated = carve(next, rows);
    arrays.truncated = carve(next, rows);
    return arrays;
}

static inline int run_on_device(int argc, char **argv, kz_status (*test)(kz_device *)) {
    kz_device *device = NULL;
    kz_status status = kz_fail(KZ_BAD_INPUT, "usage: %s cpu|gpu", argv[0]);
    if (argc == 2 && strcmp(argv[1], "cpu") == 0)
        status = kz_open_cpu(&device);
    else if (argc == 2 && strcmp(argv[1], "gpu") == 0)
        status = kz_open_gpu(0, &device);
    if (status == KZ_OK)
        status = test(device);
    if (status != KZ_OK)
        fprintf(stderr, "%s\n", kz_message());
    return (int)status;
}

#endif
