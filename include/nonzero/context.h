/* A context says where work runs and with what resources. The library has no other state. */
#pragma once

#include "types.h"

/* One thread at a time may use a context. Objects work with any context of the same device. */
typedef struct nz_context nz_context;

/* Both hooks may be called from several threads at once. `allocate` returns memory aligned as
 * malloc's (host) or cudaMalloc's (GPU) is, or NULL. `stream` is NULL for host memory. */
typedef struct nz_allocator {
    void *(*allocate)(void *user, size_t bytes, void *stream);
    void (*release)(void *user, void *data, size_t bytes);
    void *user;
} nz_allocator;

/* Called now and then during long work, on the calling thread, with the name of the phase and the
 * fraction of it that is done. Returning false ends the call with NZ_ERR_CANCELLED. */
typedef bool (*nz_progress_callback)(void *user, const char *phase, double fraction);

typedef struct nz_context_options {
    nz_device device;
    int gpu;             /* which card, in CUDA's numbering */
    void *stream;        /* a cudaStream_t; by default CUDA's default stream */
    int threads;         /* by default as many as OpenMP would use */
    size_t memory_limit; /* bytes on `device`, over all objects made here; by default none */
    nz_allocator host_allocator;
    nz_allocator gpu_allocator;
    nz_progress_callback progress;
    void *progress_user;
    int64_t reserved[8];
} nz_context_options;

typedef struct nz_memory_usage {
    size_t bytes; /* held now by the context and the objects made with it */
    size_t peak_bytes;
    int64_t allocations; /* since the context was made */
} nz_memory_usage;

/* How many cards CUDA sees; 0 without the CUDA back end or a driver. It takes no memory on any. */
NZ_API int nz_gpu_count(void);

/* Makes a context; NULL options give one for the CPU.
 *
 * After a failure *ctx is NULL, or a context that holds the cause in its message and is good for
 * nothing else; destroy it as usual. NZ_ERR_NO_DEVICE means that this build, driver or machine has
 * no usable GPU. */
NZ_API nz_status nz_context_create(const nz_context_options *options, nz_context **ctx);
NZ_API void nz_context_destroy(nz_context *ctx);

/* The cause of the last status other than NZ_OK. It lasts until the next call with `ctx`. */
NZ_API const char *nz_context_message(const nz_context *ctx);

NZ_API nz_device nz_context_device(const nz_context *ctx);

/* The context's use of host memory (NZ_CPU) or of its card's (NZ_CUDA). */
NZ_API nz_memory_usage nz_context_memory(const nz_context *ctx, nz_device where);

/* All later GPU work runs on `stream`. Ordering it after work that an asynchronous call left on
 * the earlier stream is up to the caller. */
NZ_API void nz_context_set_stream(nz_context *ctx, void *stream);

/* Frees the work space that the context keeps between calls, and gives freed GPU memory back to the
 * card. CUDA graphs that were captured with the context must not be launched afterwards. */
NZ_API void nz_context_trim(nz_context *ctx);

/* Waits for the context's stream. */
NZ_API nz_status nz_context_wait(nz_context *ctx);
