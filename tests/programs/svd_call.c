/* Calls kz_svd as a user does, on the CPU or on GPU 0, and prints the values of a matrix of rank 2.
 * On the GPU the call is captured in a graph, which fails if it waits for the device, and the graph
 * is replayed on a matrix that was not there at the capture. */
#include "devices/device.h"

#include <svd/svd.h>

#include <stdio.h>
#include <string.h>

#ifdef KZ_WITH_CUDA
#include <cuda_runtime.h>
#endif

enum { M = 600, N = 400, K = 3, BLOCK = 100 };

/* Two constant blocks, whose singular values are 300 and 200. */
static const float *matrix(void) {
    static float a[M][N];
    for (int i = 0; i < BLOCK; i++)
        for (int j = 0; j < BLOCK; j++) {
            a[i][j] = 2;
            a[M - 1 - i][N - 1 - j] = -3;
        }
    return a[0];
}

static kz_status replay(kz_device *device, const kz_svd_args *args, float *s) {
#ifdef KZ_WITH_CUDA
    cudaStream_t stream = device->context.stream;
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    KZ_TRY(kz_svd(args, &device->context));
    if (cudaStreamEndCapture(stream, &graph) != cudaSuccess ||
        cudaGraphInstantiateWithFlags(&executable, graph, 0) != cudaSuccess)
        return kz_fail(KZ_FAILED, "no graph: %s", cudaGetErrorString(cudaGetLastError()));
    KZ_TRY(device->upload(device, (void *)args->a, matrix(), sizeof(float[M][N])));
    cudaGraphLaunch(executable, stream);
    cudaGraphLaunch(executable, stream);
#endif
    return device->download(device, s, args->s, sizeof(float[K]));
}

static kz_status call(kz_device *device, kz_precision precision, float *s) {
    kz_svd_args args = {sizeof args, M, N, K, .precision = precision};
    kz_context *context = &device->context;
    KZ_TRY(kz_svd_workspace(&args, context, &context->workspace_bytes));
    int64_t floats = M * N + (M + N + 1) * K;
    KZ_TRY(device->allocate(device, context->workspace_bytes + 4 * floats, &context->workspace));
    float *a = (float *)((char *)context->workspace + context->workspace_bytes);
    args.a = device->upload ? a : matrix();
    args.u = a + args.m * args.n;
    args.v = args.u + args.m * args.k;
    args.s = device->upload ? args.v + args.n * args.k : s;
    kz_status status = device->upload ? replay(device, &args, s) : kz_svd(&args, context);
    device->release(device, context->workspace);
    return status;
}

int main(int argc, char **argv) {
    static kz_device *device;
    if (argc != 3) {
        fprintf(stderr, "usage: svd_call cpu|gpu f32|tf32\n");
        return KZ_BAD_INPUT;
    }
    float s[K] = {0};
    kz_status status = strcmp(argv[1], "gpu") == 0 ? kz_open_gpu(0, &device) : kz_open_cpu(&device);
    if (status == KZ_OK)
        status =
            call(device, strcmp(argv[2], "tf32") == 0 ? KZ_PRECISION_TF32 : KZ_PRECISION_F32, s);
    if (status != KZ_OK) {
        fprintf(stderr, "%s\n", kz_message());
        return 1;
    }
    printf("%.9g %.9g %.9g\n", s[0], s[1], s[2]);
    return 0;
}
