/* What a launch's kernels use. The launch is captured into a graph that is never run, so the
 * figures are those of the very instantiations that this case picks, a library's included. Only
 * the driver's API can describe a kernel that the runtime did not register. */
#include "devices/cuda/gpu.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>

static const kz_resources unknown = {-1, -1, -1};

static struct {
    CUresult (*node_parameters)(CUgraphNode, CUDA_KERNEL_NODE_PARAMS *);
    CUresult (*function_attribute)(int *, CUfunction_attribute, CUfunction);
    CUresult (*kernel_function)(CUfunction *, CUkernel);
} driver;

static bool load_driver(void) {
    void *file = driver.node_parameters ? NULL : dlopen("libcuda.so.1", RTLD_LAZY);
    if (file) {
        *(void **)&driver.node_parameters = dlsym(file, "cuGraphKernelNodeGetParams_v2");
        *(void **)&driver.function_attribute = dlsym(file, "cuFuncGetAttribute");
        *(void **)&driver.kernel_function = dlsym(file, "cuKernelGetFunction");
    }
    return driver.node_parameters && driver.function_attribute && driver.kernel_function;
}

static void raise_to(int *most, CUfunction function, CUfunction_attribute attribute, int extra) {
    int value;
    if (driver.function_attribute(&value, attribute, function) == CUDA_SUCCESS)
        *most = (int)kz_max(*most, value + extra);
}

static void add_node(cudaGraphNode_t node, kz_resources *most) {
    enum cudaGraphNodeType type;
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    if (cudaGraphNodeGetType(node, &type) != cudaSuccess || type != cudaGraphNodeTypeKernel ||
        driver.node_parameters(node, &kernel) != CUDA_SUCCESS ||
        (!kernel.func && driver.kernel_function(&kernel.func, kernel.kern) != CUDA_SUCCESS))
        return;
    raise_to(&most->registers, kernel.func, CU_FUNC_ATTRIBUTE_NUM_REGS, 0);
    raise_to(&most->spill_bytes, kernel.func, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 0);
    raise_to(&most->shared_bytes, kernel.func, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
             (int)kernel.sharedMemBytes);
}

static kz_resources read_graph(cudaGraph_t graph) {
    kz_resources most = unknown;
    size_t count = 0;
    if (cudaGraphGetNodes(graph, NULL, &count) != cudaSuccess || count == 0)
        return most;
    cudaGraphNode_t *nodes = calloc(count, sizeof(cudaGraphNode_t));
    if (nodes && cudaGraphGetNodes(graph, nodes, &count) == cudaSuccess)
        for (size_t i = 0; i < count; i++)
            add_node(nodes[i], &most);
    free(nodes);
    return most;
}

kz_status kz_gpu_inspect(kz_device *device, kz_launch launch, void *closure, kz_resources *used) {
    cudaStream_t stream = kz_gpu_of(device)->stream;
    cudaError_t captured = cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    *used = unknown;
    if (captured == cudaSuccess) {
        cudaGraph_t graph = NULL;
        kz_status launched = launch(closure);
        captured = cudaStreamEndCapture(stream, &graph);
        if (captured == cudaSuccess && launched == KZ_OK && load_driver())
            *used = read_graph(graph);
        if (graph)
            cudaGraphDestroy(graph);
    }
    cudaGetLastError(); /* a launch that cannot be captured has done nothing wrong */
    if (captured == cudaErrorStreamCaptureUnjoined)
        return kz_fail(KZ_FAILED, "forks work to another stream, and never joins it to its own");
    return KZ_OK;
}
