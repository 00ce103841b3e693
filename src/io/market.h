/* A Matrix Market file as it is stored, on its way to becoming a matrix. */
#pragma once

#include "io/text_input.h"

#include <nonzero/io.h>

typedef enum nz_market_symmetry {
    NZ_MARKET_GENERAL,
    NZ_MARKET_SYMMETRIC,
    NZ_MARKET_HERMITIAN,
    NZ_MARKET_SKEW,
} nz_market_symmetry;

typedef struct nz_market {
    nz_text_input in;
    nz_read_options options;

    /* From the header. */
    bool is_array, is_vector, is_pattern;
    int parts; /* of a value: 1, or 2 if it is complex */
    nz_market_symmetry symmetry;
    int64_t rows, cols;
    int64_t declared; /* entries */
    int64_t size_line;

    /* The entries so far, from base 0. An array has no indices. In single precision the values are
     * floats held as doubles. */
    int64_t count, capacity;
    int32_t *row, *col;
    double *value;
    int64_t first_line_below, first_line_above; /* the diagonal; 0 if there is none */
} nz_market;

/* Reads the banner, the comments and the size line. */
nz_status nz_market_read_header(nz_context *ctx, nz_market *m);

/* Reads the rest of the file, which must hold the declared entries and no others. */
nz_status nz_market_read_entries(nz_context *ctx, nz_market *m);

/* Moves to the next block of text, unless what was read is out of proportion to what it held. */
nz_status nz_market_refill(nz_context *ctx, nz_market *m);

/* Makes room for `capacity` entries, and for their indices if asked. */
nz_status nz_market_reserve(nz_context *ctx, nz_market *m, int64_t capacity, bool with_indices);

/* After blanks: nothing but a comment is left of the line. */
static inline bool nz_market_line_is_over(const char *text)
{
    return *text == '\n' || *text == '%';
}

#define nz_market_malformed(ctx, m, line, ...)                                                     \
    nz_text_fail((ctx), NZ_ERR_FORMAT, &(m)->in, (line), __VA_ARGS__)
