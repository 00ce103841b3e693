/* How the CPU's dense kernels cut up their work, and what their typed bodies share. */
#pragma once

#include "core/dense_ops.h"
#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"

#include <complex.h>

nz_status nz_cpu_dense_multiply(nz_context *ctx, const nz_gemm_job *job);

typedef struct {
    int64_t height, width; /* of a whole tile */
    int64_t down, across, count;
    bool by_rows; /* the tiles are numbered across first */
} tiling;

typedef struct {
    int64_t row, col, member, rows, cols;
} tile;

static inline tiling tiles_of(const nz_dense *view, int64_t height, int64_t width)
{
    int64_t down = view->rows <= height ? 1 : nz_ceil_div(view->rows, height);
    int64_t across = view->cols <= width ? 1 : nz_ceil_div(view->cols, width);
    return (tiling){height, width, down, across, down * across * view->batch, false};
}

static inline tile tile_number(const tiling *t, const nz_dense *view, int64_t k)
{
    int64_t row = (t->by_rows ? k / t->across : k) % t->down * t->height;
    int64_t col = (t->by_rows ? k : k / t->down) % t->across * t->width;
    return (tile){row, col, k / t->down / t->across, NZ_MIN(t->height, view->rows - row),
                  NZ_MIN(t->width, view->cols - col)};
}

#define ENTRY(view, i, j, member)                                                                  \
    ((T *)(view).data + (i) * (view).row_stride + (j) * (view).col_stride +                        \
     (member) * (view).batch_stride)

/* Without the call by which C's product recovers infinities from NaN. */
#define TIMES(a, b)                                                                                \
    MAKE(RE(a) * RE(b) - (IS_COMPLEX ? IM(a) * IM(b) : 0), RE(a) * IM(b) + IM(a) * RE(b))
#define MAKE(re, im) __builtin_choose_expr(IS_COMPLEX, __builtin_complex(re, im), re)
#define COEFFICIENT(x) MAKE((REAL)(x).re, (REAL)(x).im)
