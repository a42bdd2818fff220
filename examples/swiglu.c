/* Calls SwiGLU's best CPU variant on the program's own arrays.
 *
 *     cc swiglu.c $(pkg-config --cflags --libs kzoo) */
#include <kzoo/swiglu.h>

#include <stdio.h>

int main(void) {
    const float a[] = {1, -2}, b[] = {2, 3};
    float c[2];
    kz_context context = {.size = sizeof context, .device = KZ_DEVICE_CPU};
    kz_swiglu_fwd_args args = {.size = sizeof args,
                               .type = KZ_F32,
                               .rows = 1,
                               .cols = 2,
                               .a = a,
                               .b = b,
                               .c = c,
                               .a_stride = 2,
                               .b_stride = 2,
                               .c_stride = 2};
    if (kz_swiglu_fwd(&args, &context) != KZ_OK) {
        fprintf(stderr, "%s\n", kz_message());
        return 1;
    }
    printf("%.4f %.4f\n", c[0], c[1]);
    return 0;
}
