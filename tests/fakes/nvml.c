/* Stands in for libnvidia-ml.so.1: one hot card, shared with two other processes. It lacks the
 * call for ECC, as an old driver might lack any. MIG-3 is an instance of that card. PROCESSES, such
 * as "4 0", gives another answer and count for the list of processes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int nvmlInitWithFlags(unsigned flags) {
    return 0;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    return snprintf(version, size, "555.42") < 0;
}

static int whole, instance;

int nvmlDeviceGetHandleByUUID(const char *uuid, void **card) {
    *card = strcmp(uuid, "GPU-1") == 0 ? &whole : strcmp(uuid, "MIG-3") == 0 ? &instance : NULL;
    return !*card;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(void *part, void **card) {
    *card = part == &instance ? &whole : NULL;
    return !*card;
}

int nvmlDeviceGetEnforcedPowerLimit(void *card, unsigned *milliwatts) {
    *milliwatts = 350500;
    return 0;
}

int nvmlDeviceGetClockInfo(void *card, int clock, unsigned *megahertz) {
    *megahertz = 1000U * (unsigned)clock;
    return card != &whole;
}

int nvmlDeviceGetTemperature(void *card, int sensor, unsigned *celsius) {
    *celsius = 88;
    return 0;
}

/* Idle and application clocks, which cost no speed; then the power cap and a thermal limit. */
int nvmlDeviceGetCurrentClocksThrottleReasons(void *card, unsigned long long *reasons) {
    *reasons = 0x01 | 0x02 | 0x04 | 0x20;
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *card, unsigned *count, void *list) {
    char *told = getenv("PROCESSES");
    int answer = told ? (int)strtol(told, &told, 10) : 7; /* the list is too short */
    *count = told ? (unsigned)strtol(told, NULL, 10) : card == &whole ? 3 : 2;
    return answer;
}

/* 200 W, brought up to date every 50 ms. COUNTER may be `stuck` or `missing`. */
int nvmlDeviceGetTotalEnergyConsumption(void *card, unsigned long long *millijoules) {
    const char *state = getenv("COUNTER");
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules =
        state ? 1 : (unsigned long long)(now.tv_sec * 20 + now.tv_nsec / 50000000) * 10000;
    return state && strcmp(state, "missing") == 0 ? 3 : 0;
}
