#include "arrays.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    try_safetensors(bytes, size);
    return 0;
}
