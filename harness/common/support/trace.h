/* Nested NVTX ranges in the `kzoo` domain. They cost nothing unless a profiler listens, and do
 * nothing in a build without CUDA. Names hold no `/`, which Nsight Compute reads as nesting. */
#ifndef KZOO_TRACE_H
#define KZOO_TRACE_H

void kz_trace_push(const char *name);
void kz_trace_pop(void);

#endif
