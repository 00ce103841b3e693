/* How the benchmarks call nonzero. */
#pragma once

#include "failure.h"

#include <nonzero.h>
#include <string.h>

/* Fails unless the call has given a result. */
static inline void require(const nz_context *ctx, nz_status status)
{
    if (status != NZ_OK && status != NZ_NEAR_SINGULAR)
        fail("%s: %s", nz_status_name(status), nz_context_message(ctx));
}

static inline nz_context *open_context(nz_context_options options)
{
    nz_context *ctx = NULL;
    nz_status status = nz_context_create(&options, &ctx);
    require(ctx, status);
    return ctx;
}

static inline nz_device device_named(const char *name)
{
    for (int device = 0; nz_device_names()[device]; device++)
        if (strcmp(name, nz_device_names()[device]) == 0)
            return (nz_device)device;
    fail("%s is not a device", name);
}
