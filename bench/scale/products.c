/* Makes C = A B with a given number of entries, by default more than 2^31, and multiplies by it.
 *
 *     scale_products cpu|cuda [ENTRIES]
 *
 * All numbers are small integers in single precision, so every result must be exact. */
#include "lattice.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Row i has `width` entries, `stride` apart, from column i on. */
typedef struct {
    int64_t rows, cols;
    int width, stride;
} band;

static band band_of(int64_t rows, int width, int stride)
{
    return (band){rows, rows + (int64_t)(width - 1) * stride, width, stride};
}

static void band_row(const void *matrix, int64_t i, row *out)
{
    const band *b = matrix;
    out->length = b->width;
    for (int k = 0; k < b->width; k++) {
        out->col[k] = i + (int64_t)k * b->stride;
        out->value[k] = floor(3 * noise(i, k + b->stride)) - 1;
    }
}

/* Replaces x by op(M) x, from the generator's rows. */
static void apply(const band *m, nz_op op, float **x)
{
    float *y = allocate(op == NZ_OP_NONE ? m->rows : m->cols, sizeof *y);
    row r;
#pragma omp parallel for private(r)
    for (int64_t i = 0; i < m->rows; i++) {
        band_row(m, i, &r);
        for (int k = 0; k < r.length; k++) {
            float term = (float)creal(r.value[k]) * (*x)[op == NZ_OP_NONE ? r.col[k] : i];
#pragma omp atomic
            y[op == NZ_OP_NONE ? i : r.col[k]] += term;
        }
    }
    free(*x);
    *x = y;
}

typedef struct {
    nz_context *ctx;
    band a, b;
    nz_sparse *c;
    double started;
    bool wrong;
} experiment;

/* A lack of memory is an answer, and the experiment goes on. */
static bool report(experiment *e, const char *step, nz_status status)
{
    status = status == NZ_OK ? nz_context_wait(e->ctx) : status;
    double peak = (double)nz_context_memory(e->ctx, nz_context_device(e->ctx)).peak_bytes;
    printf("%-32s %8.1f ms, peak %5.1f GB  %s\n", step, now_ms() - e->started, 1e-9 * peak,
           status == NZ_OK ? "" : nz_context_message(e->ctx));
    (void)fflush(stdout);
    e->wrong |= status != NZ_OK && status != NZ_ERR_MEMORY;
    return status == NZ_OK;
}

#define TIMED(e, step, call) ((e)->started = now_ms(), report((e), (step), (call)))

static nz_dense create(nz_context *ctx, nz_device device, nz_type type, int64_t rows, int64_t cols)
{
    nz_dense dense;
    require(ctx, nz_dense_create(ctx, device, type, rows, cols, &dense));
    return dense;
}

static void compare(experiment *e, nz_dense y, const float *wanted)
{
    nz_dense got = create(e->ctx, NZ_CPU, NZ_FLOAT32, y.rows, y.cols);
    require(e->ctx, nz_dense_copy(e->ctx, y, got));
    int64_t wrong = 0;
    for (int64_t j = 0; j < y.cols; j++)
        for (int64_t i = 0; i < y.rows; i++)
            wrong += ((float *)got.data)[j * y.rows + i] != wanted[i];
    if (wrong)
        printf("%lld entries are WRONG\n", (long long)wrong);
    e->wrong |= wrong > 0;
    nz_dense_destroy(&got);
}

static void multiply(experiment *e, const char *step, nz_product_options options, int64_t cols)
{
    bool plain = options.op_a == NZ_OP_NONE;
    int64_t in = plain ? e->b.cols : e->a.rows, out = plain ? e->a.rows : e->b.cols;
    float *v = allocate(in, sizeof *v);
    for (int64_t j = 0; j < in; j++)
        v[j] = (float)(j * j % 7 - 2);
    nz_dense x = create(e->ctx, nz_context_device(e->ctx), NZ_FLOAT32, in, cols);
    nz_dense y = create(e->ctx, x.device, NZ_FLOAT32, out, cols);
    for (int64_t j = 0; j < cols; j++)
        require(e->ctx,
                nz_dense_copy(e->ctx, nz_vector(NZ_CPU, NZ_FLOAT32, in, v), nz_column(x, j)));
    if (TIMED(e, step, nz_multiply(e->ctx, &options, nz_real(1), e->c, x, nz_real(0), y))) {
        apply(plain ? &e->b : &e->a, options.op_a, &v);
        apply(plain ? &e->a : &e->b, options.op_a, &v);
        compare(e, y, v);
    }
    nz_dense_destroy(&x);
    nz_dense_destroy(&y);
    free(v);
}

/* Replaces C by a matrix made from its own exported arrays. */
static void export_and_create(experiment *e)
{
    nz_context *ctx = e->ctx;
    nz_device device = nz_context_device(ctx);
    int64_t rows = e->a.rows, nnz = nz_pattern_describe(nz_sparse_pattern(e->c)).nnz;
    nz_dense start = create(ctx, device, NZ_FLOAT64, rows + 1, 1);
    nz_dense col = create(ctx, device, NZ_FLOAT64, nnz, 1);
    nz_dense values = create(ctx, device, NZ_FLOAT32, nnz, 1);
    nz_index_arrays to = {NZ_CSR, start.data, col.data, NZ_INT64, .device = device};
    nz_indices from = {NZ_CSR, rows, e->b.cols, nnz, to.row, to.col, NZ_INT64, .device = device};
    TIMED(e, "export", nz_sparse_export(ctx, e->c, &to, values));
    nz_sparse_destroy(e->c);
    e->c = NULL;
    TIMED(e, "create from CSR", nz_sparse_create(ctx, &from, values, &e->c));
    nz_dense_destroy(&start);
    nz_dense_destroy(&col);
    nz_dense_destroy(&values);
}

/* The entries of a row of A lie as far apart as a row of B is wide, so no two products meet. */
static bool passes(nz_context *ctx, double entries, int width)
{
    experiment e = {ctx, .a = band_of((int64_t)(entries / width / width) + 1, width, width)};
    e.b = band_of(e.a.cols, width, 1);
    nz_sparse *a = matrix_from_rows(ctx, NZ_FLOAT32, e.a.rows, e.a.cols, band_row, &e.a);
    nz_sparse *b = matrix_from_rows(ctx, NZ_FLOAT32, e.b.rows, e.b.cols, band_row, &e.b);
    TIMED(
        &e, "C = A B",
        nz_sparse_multiply(ctx, nz_real(1), NZ_OP_NONE, a, NZ_OP_NONE, b, nz_real(0), NULL, &e.c));
    nz_sparse_destroy(a);
    nz_sparse_destroy(b);
    int64_t nnz = nz_pattern_describe(nz_sparse_pattern(e.c)).nnz;
    printf("%lld rows, %lld entries\n", (long long)e.a.rows, (long long)nnz);
    multiply(&e, "C x", (nz_product_options){0}, 1);
    export_and_create(&e);
    multiply(&e, "C X, 4 columns", (nz_product_options){0}, 4);
    multiply(&e, "C x, making a plan", (nz_product_options){.plan = true}, 1);
    multiply(&e, "C^T x", (nz_product_options){.op_a = NZ_OP_TRANSPOSE}, 1);
    nz_sparse_destroy(e.c);
    return !e.wrong && nnz == e.a.rows * width * width;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3)
        fail("usage: scale_products cpu|cuda [ENTRIES]");
    nz_context *ctx = open_context((nz_context_options){.device = device_named(argv[1])});
    double entries = argc > 2 ? strtod(argv[2], NULL) : 2.2e9;
    bool exact = passes(ctx, entries, LONGEST_ROW) && passes(ctx, entries, 16);
    puts(exact ? "exact" : "FAILED");
    nz_context_destroy(ctx);
    return exact ? EXIT_SUCCESS : EXIT_FAILURE;
}
