/* A program that uses libkzoo alone. */
#include <swiglu/swiglu.h>

#include <stdio.h>

int main(void) {
    const float a[] = {1, -2}, b[] = {2, 3};
    float c[2];
    kz_context context = {.size = sizeof context, .device = KZ_DEVICE_CPU};
    kz_swiglu_fwd_args args = {sizeof args, KZ_F32, 1, 2, a, b, c, 2, 2, 2};
    if (kz_swiglu_fwd(&args, &context) != KZ_OK) {
        fprintf(stderr, "%s\n", kz_message());
        return 1;
    }
    printf("%.4f %.4f\n", c[0], c[1]);
    return 0;
}
