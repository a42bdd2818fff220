/* Prints what NVML says of the card whose UUID is the argument. */
#include "devices/nvml.h"

#include <stdio.h>

int main(int argc, char **argv) {
    kz_device_info info = {.uuid = kz_format("%s", argv[argc - 1]), .ecc = {"untouched"}};
    kz_readings now = kz_nvml_sense(kz_nvml_attach(&info));
    printf("%s; %g W; ECC %s; ", info.driver.text, info.power_limit_w, info.ecc.text);
    if (now.known)
        printf("%d and %d MHz; %d C; %d others; %#x: %s\n", now.sm_mhz, now.memory_mhz,
               now.temperature_c, now.other_processes, (unsigned)now.throttle,
               kz_throttle_text(now.throttle).text);
    else
        puts("no readings");
    return 0;
}
