/* Makes a context: the one place that knows which back ends there are. */
#include "core/fingerprint.h"
#include "core/memory.h"
#include "cpu/backend.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

/* libgomp hangs in a forked child unless the forking thread's team was dissolved first. */
static void dissolve_team(void)
{
    (void)omp_pause_resource_all(omp_pause_soft);
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    (void)pthread_atfork(dissolve_team, NULL, NULL);
}

static const char *file_of(const nz_backend *backend)
{
    Dl_info place;
    return dladdr(backend, &place) ? place.dli_fname : "the CUDA back end";
}

/* The module is never closed: blocks of GPU memory may outlive every context. */
static void *find_in_module(const char *symbol)
{
    void *module = dlopen("libnonzero-cuda.so", RTLD_NOW | RTLD_LOCAL);
    return module ? dlsym(module, symbol) : NULL;
}

int nz_gpu_count(void)
{
    int (*count)(void) = __extension__(int (*)(void)) find_in_module("nz_cuda_count_cards");
    return count ? count() : 0;
}

static nz_status open_cuda(nz_context *ctx)
{
    const nz_backend *backend = find_in_module("nz_cuda_backend");
    if (!backend)
        return nz_fail(ctx, NZ_ERR_NO_DEVICE, "this installation has no CUDA back end (%s)",
                       dlerror());
    /* The table's first member is the only one whose place is known before this check. */
    if (strcmp(backend->version, nz_fingerprint) != 0)
        return nz_fail(
            ctx, NZ_ERR_NO_DEVICE,
            "%s is of build %s, and the library of build %s; install both from one build",
            file_of(backend), backend->version, nz_fingerprint);
    RETURN_IF_FAILED(backend->open(ctx));
    ctx->backend = backend;
    return NZ_OK;
}

static nz_status check_options(nz_context *ctx, const nz_context_options *options)
{
    const nz_allocator *host = &options->host_allocator, *gpu = &options->gpu_allocator;
    if (options->device != NZ_CPU && options->device != NZ_CUDA)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not a device", (int)options->device);
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return nz_fail(ctx, NZ_ERR_INVALID, "the number of threads is %d, not between 0 and %d",
                       options->threads, MAX_THREADS);
    if (!host->allocate != !host->release || !gpu->allocate != !gpu->release)
        return nz_fail(ctx, NZ_ERR_INVALID, "an allocator needs both `allocate` and `release`");
    return nz_check_reserved(ctx, options->reserved, "nz_context_options");
}

nz_status nz_context_create(const nz_context_options *options, nz_context **ctx)
{
    static const nz_context_options defaults = {0};
    if (!ctx)
        return NZ_ERR_INVALID;
    if (!options)
        options = &defaults;
    nz_context *made = *ctx = nz_heap_create(options);
    if (!made)
        return NZ_ERR_MEMORY;
    RETURN_IF_FAILED(check_options(made, options));
    made->device = options->device;
    made->gpu = options->gpu;
    made->stream = options->stream;
    made->threads = options->threads ? options->threads : omp_get_max_threads();
    made->progress = options->progress;
    made->progress_user = options->progress_user;
    made->host = &nz_cpu_backend;
    if (made->device == NZ_CUDA)
        return open_cuda(made);
    made->backend = made->host;
    return NZ_OK;
}
