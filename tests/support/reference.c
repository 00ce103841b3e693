/* The dense twins: plain arithmetic on them, and reading the library's matrices into them. */
#include "core/half.h"
#include "core/scalar.h"
#include "support/operands.h"

#include <math.h>
#include <stdlib.h>

reference reference_create(int64_t rows, int64_t cols, int64_t batch)
{
    reference r = {.rows = rows, .cols = cols, .batch = NZ_MAX(batch, 1)};
    r.values = calloc(rows * cols * r.batch + 1, sizeof *r.values);
    r.stored = calloc(rows * cols * r.batch + 1, sizeof *r.stored);
    return r;
}

void reference_free(reference *r)
{
    free(r->values);
    free(r->stored);
    *r = (reference){0};
}

reference reference_op(const reference *a, nz_op op)
{
    bool flip = op != NZ_OP_NONE;
    reference r = reference_create(flip ? a->cols : a->rows, flip ? a->rows : a->cols, a->batch);
    for (int64_t m = 0; m < a->batch; m++)
        for (int64_t i = 0; i < a->rows; i++)
            for (int64_t j = 0; j < a->cols; j++) {
                int64_t from = reference_at(a, m, i, j);
                int64_t to = flip ? reference_at(&r, m, j, i) : from;
                r.values[to] = op == NZ_OP_ADJOINT ? conj(a->values[from]) : a->values[from];
                r.stored[to] = a->stored[from];
            }
    return r;
}

/* Row i of C gains `factor` times row k of B. A NULL factor adds only the pattern. */
static void add_row(reference *c, int64_t m, int64_t i, const double complex *factor,
                    const reference *b, int64_t k)
{
    int64_t from = reference_at(b, m, k, 0), to = reference_at(c, m, i, 0);
    for (int64_t j = 0; j < c->cols; j++)
        if (b->stored[from + j]) {
            c->stored[to + j] = true;
            c->values[to + j] += factor ? *factor * b->values[from + j] : 0;
        }
}

reference reference_product(nz_scalar alpha, const reference *a, const reference *b, nz_scalar beta,
                            const reference *d)
{
    int64_t batch = NZ_MAX(a->batch, NZ_MAX(b ? b->batch : 1, d ? d->batch : 1));
    reference c = reference_create(a->rows, b ? b->cols : a->cols, batch);
    double complex first = CMPLX(alpha.re, alpha.im), second = CMPLX(beta.re, beta.im);
    for (int64_t m = 0; m < batch; m++)
        for (int64_t i = 0; i < a->rows; i++) {
            if (!b)
                add_row(&c, m, i, &first, a, i);
            for (int64_t k = 0; b && k < a->cols; k++) {
                double complex factor = first * a->values[reference_at(a, m, i, k)];
                if (a->stored[reference_at(a, m, i, k)])
                    add_row(&c, m, i, &factor, b, k);
            }
            if (d)
                add_row(&c, m, i, second != 0 ? &second : NULL, d, i);
        }
    return c;
}

static double complex decode(nz_type type, const void *data, int64_t k)
{
    switch (type) {
    case NZ_FLOAT64:
        return ((const double *)data)[k];
    case NZ_FLOAT32:
        return ((const float *)data)[k];
    case NZ_COMPLEX128:
        return ((const double complex *)data)[k];
    case NZ_COMPLEX64:
        return ((const float complex *)data)[k];
    case NZ_FLOAT16:
        return nz_from_float16(((const uint16_t *)data)[k]);
    default:
        return nz_from_bfloat16(((const uint16_t *)data)[k]);
    }
}

reference read_dense(nz_context *ctx, nz_dense view)
{
    reference r = reference_create(view.rows, view.cols, view.batch);
    int64_t size = r.rows * r.cols;
    void *raw = calloc(size * r.batch + 1, nz_type_size(view.type));
    nz_dense packed = nz_row_major(NZ_CPU, view.type, r.rows, r.cols, raw);
    assert_ok(ctx, nz_dense_copy(ctx, view, nz_batch(packed, r.batch, size)));
    for (int64_t k = 0; k < size * r.batch; k++) {
        r.values[k] = decode(view.type, raw, k);
        r.stored[k] = true;
    }
    free(raw);
    return r;
}

reference read_sparse(nz_context *ctx, const nz_sparse *a)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    nz_type type = nz_sparse_values(a).type;
    int64_t sets = NZ_MAX(nz_sparse_values(a).batch, 1), members = NZ_MAX(info.batch, 1);
    reference r = reference_create(info.rows, info.cols, sets * members);
    int64_t *row = calloc(2 * info.nnz + members + 1, sizeof *row), *col = row + info.nnz;
    void *raw = calloc(info.nnz * sets + 1, nz_type_size(type));
    nz_index_arrays to = {NZ_COO, row, col, NZ_INT64, .batch_start = col + info.nnz};
    nz_dense values = nz_batch(nz_vector(NZ_CPU, type, info.nnz, raw), sets, info.nnz);
    assert_ok(ctx, nz_sparse_export(ctx, a, &to, values));
    for (int64_t k = 0, member = 0, previous = -1; k < info.nnz; k++) {
        while (member + 1 < members && k >= to.batch_start[member + 1])
            member++;
        assert_in_range(col[k], 0, info.cols - 1);
        int64_t place = reference_at(&r, member, row[k], col[k]);
        assert_true(place > previous);
        previous = place;
        for (int64_t set = 0; set < sets; set++, place += r.rows * r.cols) {
            r.values[place] = decode(type, raw, set * info.nnz + k);
            r.stored[place] = true;
        }
    }
    free(row);
    free(raw);
    return r;
}

void assert_close(const reference *got, const reference *wanted, nz_type type)
{
    static const double tolerances[] = {1e-13, 2e-5, 1e-13, 2e-5, 0x1p-10, 0x1p-7};
    assert_int_equal(got->rows, wanted->rows);
    assert_int_equal(got->cols, wanted->cols);
    assert_int_equal(got->batch, wanted->batch);
    int64_t size = got->rows * got->cols * got->batch;
    double largest = 0;
    for (int64_t k = 0; k < size; k++)
        largest = fmax(largest, fabs(creal(wanted->values[k])) + fabs(cimag(wanted->values[k])));
    for (int64_t k = 0; k < size; k++) {
        double complex is = got->values[k], should = wanted->values[k];
        if (is != should && !(cabs(is - should) <= tolerances[type] * largest))
            fail_msg("member %ld, entry (%ld, %ld): %g%+gi should be %g%+gi",
                     k / got->cols / got->rows, k / got->cols % got->rows, k % got->cols, creal(is),
                     cimag(is), creal(should), cimag(should));
    }
}
