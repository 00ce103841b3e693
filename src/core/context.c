#include "core/context.h"

#include "core/backend.h"
#include "core/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void nz_set_message(nz_context *ctx, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(ctx->message, sizeof ctx->message, format, arguments);
    va_end(arguments);
}

nz_status nz_check_reserved(nz_context *ctx, const int64_t reserved[8], const char *name)
{
    for (int i = 0; i < 8; i++)
        if (reserved[i] != 0)
            return nz_fail(ctx, NZ_ERR_INVALID, "%s: `reserved` is not zero; start from {0}", name);
    return NZ_OK;
}

nz_status nz_progress(nz_context *ctx, const char *phase, double fraction)
{
    if (ctx->progress && !ctx->progress(ctx->progress_user, phase, fraction))
        return nz_fail(ctx, NZ_ERR_CANCELLED, "cancelled during %s", phase);
    return NZ_OK;
}

double nz_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

void nz_context_destroy(nz_context *ctx)
{
    nz_context_trim(ctx);
    if (ctx && ctx->session)
        ctx->backend->close(ctx);
    nz_free(ctx);
}

const char *nz_context_message(const nz_context *ctx)
{
    return ctx ? ctx->message : "there is no context: memory ran out, or it was never made";
}

nz_device nz_context_device(const nz_context *ctx)
{
    return ctx ? ctx->device : NZ_CPU;
}

void nz_context_set_stream(nz_context *ctx, void *stream)
{
    if (ctx)
        ctx->stream = stream;
}

nz_status nz_context_wait(nz_context *ctx)
{
    NZ_ENTER(ctx, true);
    return ctx->backend->wait(ctx);
}
