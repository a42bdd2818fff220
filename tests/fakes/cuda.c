/* Stands in for libcuda.so.1: a driver far older than the runtime. */

int cuInit(unsigned flags) {
    return 0;
}

int cuDriverGetVersion(int *version) {
    *version = 10020;
    return 0;
}
