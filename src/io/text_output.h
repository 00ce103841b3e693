/* A plain or gzip file that takes its name only when it is complete. */
#pragma once

#include "core/context.h"

#include <limits.h>

typedef struct nz_text_output {
    const char *path;
    int descriptor;
    bool zipped;
    uint32_t checksum, bytes; /* of the text so far, for the end of a gzip file */
    char target[PATH_MAX];    /* `path` at the end of its symbolic links */
    char temporary[PATH_MAX]; /* beside the target; empty if the target is written in place */
} nz_text_output;

/* Some text on its way to the file. Start `packed` as NULL, and free it if the piece is dropped. */
typedef struct nz_text_piece {
    const char *text;
    size_t bytes;
    void *packed;
    size_t packed_bytes;
    uint32_t checksum;
} nz_text_piece;

/* End with nz_output_close, after a failure too. */
nz_status nz_output_open(nz_context *ctx, const char *path, nz_text_output *out);
nz_status nz_output_write(nz_context *ctx, nz_text_output *out, const char *text, size_t bytes);

/* The two halves of that. Threads may pack many pieces at once, which are then written in order. */
void nz_output_pack(const nz_context *ctx, const nz_text_output *out, nz_text_piece *piece);
nz_status nz_output_write_piece(nz_context *ctx, nz_text_output *out, nz_text_piece *piece);

/* Gives the file its name if `status` is NZ_OK, and discards it otherwise. Returns the outcome. */
nz_status nz_output_close(nz_context *ctx, nz_text_output *out, nz_status status);
