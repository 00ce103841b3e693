/* Instantiates the kernels for all types, given VECTOR_BYTES. */
#pragma once

#include "core/half.h"
#include "core/scalar.h"
#include "cpu/fetch.h"
#include "cpu/kernels/vectors.h"
#include "cpu/products/groups.h"

/* Sums that fit the registers, and how many entries ahead their dense rows are asked for. */
enum {
    STRIP_VECTORS = 8,
    TWIN_VECTORS = VECTOR_BYTES == 64 ? 4 : 2,
    SAMPLES = 4,
    ROWS_AHEAD = 8,
    NARROW_ROWS_AHEAD = 32,
    SHIFTS_AHEAD = 4
};
enum { NEAR_VECTOR_BYTES = 2 << 20, UNKNOWNS_AHEAD = 96 };
enum { STREAM_BYTES_AHEAD = 8192 };

/* Rows up to this length have code for each. */
enum { SHORT_ROW = 12, LEAST_PACKED_MEAN = 5 };
#define EACH_SHORT_LENGTH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)

/* Whether a row's sum asks for later entries, and how far these lie beyond the usual distance. */
typedef struct {
    bool is_on;
    int64_t entries;
    bool with_unknowns; /* and for the unknowns of packs, whose columns must exist */
} fetching;

/* Of some rows, a strip of vectors with `count` reals in each. Only that may vary at run time. */
typedef struct {
    int rows, vectors, count;
} strip_shape;

#define NZ_BODY "cpu/products/body.inc"
#include "core/each_type.h"
