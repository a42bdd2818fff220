/* Stands in for libnvidia-ml.so.1: one hot card, shared with two other processes. It lacks the
 * call for ECC, as an old driver might lack any. */
#include <stdio.h>
#include <string.h>

int nvmlInitWithFlags(unsigned flags) {
    return 0;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    return snprintf(version, size, "555.42") < 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **card) {
    static int only_card;
    *card = &only_card;
    return strcmp(uuid, "GPU-1") != 0;
}

int nvmlDeviceGetEnforcedPowerLimit(void *card, unsigned *milliwatts) {
    *milliwatts = 350500;
    return 0;
}

int nvmlDeviceGetClockInfo(void *card, int clock, unsigned *megahertz) {
    *megahertz = 1000U * (unsigned)clock;
    return 0;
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
    *count = 3;
    return 7; /* the list is too short */
}
