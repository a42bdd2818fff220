/* cuBLAS and cuSOLVER, loaded on demand: they are slow to load, and a host may lack them. A variant
 * that links one gets the same copy, and so can use the handle made here. */
#include "devices/cuda/gpu.h"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <dlfcn.h>

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

/* The two libraries' functions have the same forms, and return 0 on success. */
static const struct library {
    unsigned bit;
    const char *name, *file, *create, *set_stream, *property;
    size_t handle; /* its place in a context */
} libraries[] = {{KZ_CUBLAS, "cublas", "libcublas.so." TEXT(CUBLAS_VER_MAJOR), "cublasCreate_v2",
                  "cublasSetStream_v2", "cublasGetProperty", offsetof(kz_context, cublas)},
                 {KZ_CUSOLVER, "cusolver", "libcusolver.so." TEXT(CUSOLVER_VER_MAJOR),
                  "cusolverDnCreate", "cusolverDnSetStream", "cusolverGetProperty",
                  offsetof(kz_context, cusolver)}};

static void *find(const struct library *library, const char *function) {
    void *file = dlopen(library->file, RTLD_LAZY);
    return file ? dlsym(file, function) : NULL;
}

static kz_status create_handle(const struct library *library, cudaStream_t stream, void **handle) {
    int (*create)(void **) = (int (*)(void **))find(library, library->create);
    int (*set_stream)(void *, cudaStream_t) =
        (int (*)(void *, cudaStream_t))find(library, library->set_stream);
    if (!create || !set_stream)
        return kz_fail(KZ_UNSUPPORTED, "needs %s, which is not on the library path", library->file);
    void *created;
    if (create(&created) != 0 || set_stream(created, stream) != 0)
        return kz_fail(KZ_UNSUPPORTED, "needs %s, which will not start", library->file);
    *handle = created;
    return KZ_OK;
}

static kz_status load_libraries(kz_device *device, unsigned wanted) {
    for (int i = 0; i < KZ_COUNT(libraries); i++) {
        void **handle = (void **)((char *)&device->context + libraries[i].handle);
        if ((wanted & libraries[i].bit) && !*handle)
            KZ_TRY(create_handle(&libraries[i], kz_gpu_of(device)->stream, handle));
    }
    return KZ_OK;
}

static void library_versions(kz_device *device, char *json, size_t size) {
    int runtime = 0;
    cudaRuntimeGetVersion(&runtime);
    kz_append(json, size, ",\"cudart\":\"%d.%d\"", runtime / 1000, runtime % 1000 / 10);
    for (int i = 0; i < KZ_COUNT(libraries); i++) {
        int (*property)(libraryPropertyType, int *) =
            (int (*)(libraryPropertyType, int *))find(&libraries[i], libraries[i].property);
        int major, minor, patch;
        if (property && property(MAJOR_VERSION, &major) == 0 &&
            property(MINOR_VERSION, &minor) == 0 && property(PATCH_LEVEL, &patch) == 0)
            kz_append(json, size, ",\"%s\":\"%d.%d.%d\"", libraries[i].name, major, minor, patch);
    }
}

void *kz_find_in_cublas(const char *function) {
    return find(&libraries[0], function);
}

void kz_gpu_reset_libraries(kz_gpu *gpu) {
    static int (*set_math)(void *, cublasMath_t), (*set_pointer)(void *, cublasPointerMode_t),
        (*set_stream)(void *, cudaStream_t);
    void *handle = gpu->device.context.cublas;
    if (!handle)
        return;
    if (!set_stream) {
        *(void **)&set_math = find(&libraries[0], "cublasSetMathMode");
        *(void **)&set_pointer = find(&libraries[0], "cublasSetPointerMode_v2");
        *(void **)&set_stream = find(&libraries[0], libraries[0].set_stream);
    }
    set_math(handle, CUBLAS_DEFAULT_MATH);
    set_pointer(handle, CUBLAS_POINTER_MODE_HOST);
    set_stream(handle, gpu->stream); /* which also drops a workspace that it was given */
}

void kz_gpu_attach_libraries(kz_gpu *gpu) {
    gpu->device.load_libraries = load_libraries;
    gpu->device.library_versions = library_versions;
}
