/* A plain or gzip file that takes its name only when it is complete. */
#pragma once

#include "core/context.h"

#include <limits.h>
#include <zlib.h>

typedef struct nz_text_output {
    const char *path;
    int descriptor;
    gzFile file;
    char target[PATH_MAX];    /* `path` at the end of its symbolic links */
    char temporary[PATH_MAX]; /* beside the target; empty if the target is written in place */
} nz_text_output;

/* End with nz_output_close, after a failure too. */
nz_status nz_output_open(nz_context *ctx, const char *path, nz_text_output *out);
nz_status nz_output_write(nz_context *ctx, nz_text_output *out, const char *text, size_t bytes);

/* Gives the file its name if `status` is NZ_OK, and discards it otherwise. Returns the outcome. */
nz_status nz_output_close(nz_context *ctx, nz_text_output *out, nz_status status);
