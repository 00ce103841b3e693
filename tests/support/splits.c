#include "support/splits.h"

#include <lapacke.h>

split random_split(uint64_t *seed, int n, int count)
{
    split s = {.n = n, .count = count};
    for (int i = 0; i < n; i++) {
        int j = (int)random_below(seed, i + 1);
        s.unknowns[i] = s.unknowns[j];
        s.unknowns[j] = i;
    }
    return s;
}

split first_of(int n, int count)
{
    split s = {.n = n, .count = count};
    for (int i = 0; i < n; i++)
        s.unknowns[i] = i;
    return s;
}

model part_of(model a, const int64_t *rows, int height, const int64_t *cols, int width)
{
    model part = model_create(height, width);
    for (int j = 0; j < width; j++)
        for (int i = 0; i < height; i++)
            AT(part, i, j) = AT(a, rows[i], cols ? cols[j] : j);
    return part;
}

model condensed(model a, const split *s, model b, const int64_t *cols, int width, double *size)
{
    const int64_t *interior = s->unknowns + s->count;
    int rest = s->n - s->count, pivots[MOST];
    model a11 = part_of(a, interior, rest, interior, rest),
          y = part_of(b, interior, rest, cols, width);
    model a21 = part_of(a, s->unknowns, s->count, interior, rest);
    model b2 = part_of(b, s->unknowns, s->count, cols, width);
    if (rest > 0)
        assert_int_equal(0, LAPACKE_zgesv(LAPACK_COL_MAJOR, rest, width, a11.values, rest, pivots,
                                          y.values, rest));
    model g = residual_of(a21, y, b2);
    *size = norm_of(b2) + norm_of(a21) * norm_of(y);
    model_free(a11);
    model_free(a21);
    model_free(y);
    model_free(b2);
    return g;
}

void assert_model_near(nz_context *ctx, nz_dense view, model wanted, double tolerance)
{
    model got = model_from(ctx, view);
    assert_true(got.rows == wanted.rows && got.cols == wanted.cols);
    for (int k = 0; k < got.rows * got.cols; k++)
        if (!(cabs(got.values[k] - wanted.values[k]) <= tolerance))
            fail_msg("entry (%d, %d) is off by %g, not %g", k % got.rows, k / got.rows,
                     cabs(got.values[k] - wanted.values[k]), tolerance);
    model_free(got);
    model_free(wanted);
}

nz_schur *schur_on(nz_context *ctx, const split *s, const nz_solver_options *options)
{
    nz_schur *schur = NULL;
    assert_ok(ctx, nz_schur_create(ctx, options, s->count, s->unknowns, &schur));
    return schur;
}
