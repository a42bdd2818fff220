/* Calls an op's best GPU variant on the program's own buffers, stream and workspace. It is C but
 * for its name, which has nvcc supply the CUDA runtime.
 *
 *     nvcc stream.cu $(pkg-config --cflags --libs kzoo) */
#include <cuda_runtime.h>
#include <kzoo/context.h>
#include <kzoo/tree.h>

#include <stdio.h>
#include <stdlib.h>

static void must(bool succeeded, const char *why) {
    if (!succeeded) {
        fprintf(stderr, "%s\n", why);
        exit(1);
    }
}

static void cuda(cudaError_t error) {
    must(error == cudaSuccess, cudaGetErrorString(error));
}

static void kzoo(kz_status status) {
    must(status == KZ_OK, kz_message());
}

/* Two rows of a gradient and a hessian, and what they become in 16-bit fixed point. */
typedef struct {
    float gradients[4];
    int16_t quantized[4];
    int32_t exponents[2];
    uint32_t nonfinite;
} buffers;

int main(void) {
    cudaStream_t stream;
    kz_context context = {sizeof context, KZ_DEVICE_CUDA};
    kzoo(kz_complete_context(&context));
    cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    context.stream = stream;

    buffers host = {{1, 0.5F, -0.25F, 2}}, *device;
    cuda(cudaMalloc((void **)&device, sizeof host));
    kz_tree_quantize_args args = {sizeof args};
    args.type = KZ_I16;
    args.rows = 2;
    args.gradients = device->gradients;
    args.quantized = device->quantized;
    args.exponents = device->exponents;
    args.nonfinite = &device->nonfinite;
    kzoo(kz_dispatch_workspace("tree_quantize", &args, &context, &context.workspace_bytes));
    cuda(cudaMalloc(&context.workspace, (size_t)context.workspace_bytes));

    /* All three are queued, and nothing waits until the end. */
    cuda(cudaMemcpyAsync(device, &host, sizeof host, cudaMemcpyHostToDevice, stream));
    kzoo(kz_tree_quantize(&args, &context));
    cuda(cudaMemcpyAsync(&host, device, sizeof host, cudaMemcpyDeviceToHost, stream));
    cuda(cudaStreamSynchronize(stream));
    printf("%d %d %d %d\n", host.quantized[0], host.quantized[1], host.quantized[2],
           host.quantized[3]);

    cuda(cudaFree(context.workspace));
    cuda(cudaFree(device));
    cuda(cudaStreamDestroy(stream));
    return 0;
}
