/* Least squares on matrices whose singular values are known, and lie on both sides of the cutoff.
 */
#include "core/scalar.h"
#include "support/problem.h"

#include <math.h>

/* Applies a random reflection from the left. */
static void reflect(uint64_t *seed, nz_type type, model a)
{
    model v = random_vectors(seed, type, a.rows, 1);
    double square = 0;
    for (int i = 0; i < a.rows; i++)
        square += creal(v.values[i] * conj(v.values[i]));
    for (int j = 0; j < a.cols; j++) {
        double complex dot = 0;
        for (int i = 0; i < a.rows; i++)
            dot += conj(v.values[i]) * AT(a, i, j);
        for (int i = 0; i < a.rows; i++)
            model_set(a, i, j, AT(a, i, j) - 2 * dot / square * v.values[i]);
    }
    model_free(v);
}

/* Singular values of 1, then one of `smallest`, then `zeros` that only rounding disturbs. */
static model with_spectrum(uint64_t *seed, nz_type type, int rows, int cols, double smallest,
                           int zeros)
{
    model a = model_create(rows, cols);
    for (int k = 0, rank = NZ_MIN(rows, cols) - zeros; k < rank; k++)
        model_set(a, k, k, k < rank - 1 ? 1 : smallest);
    for (int side = 0; side < 2; side++) {
        for (int k = 0; k < a.rows; k++)
            reflect(seed, type, a);
        model adjoint = model_op(a, NZ_OP_ADJOINT);
        model_free(a);
        a = adjoint;
    }
    model_round(a, type);
    return a;
}

static void the_cutoff_is_lapacks(void **state)
{
    (void)state;
    static const double margins[] = {3, 5, 10, 30, 300, 0.1};
    nz_context *ctx = test_context(NULL);
    for (uint64_t trial = 0; trial < test_samples(3, 120); trial++) {
        uint64_t seed = trial;
        nz_type type = (nz_type)random_below(&seed, NZ_COMPLEX64 + 1);
        int rows = 20 + (int)random_below(&seed, 40), cols = 20 + (int)random_below(&seed, 40);
        double margin = margins[trial % 6], cutoff = NZ_MAX(rows, cols) * nz_epsilon(type);
        int zeros = random_below(&seed, 2) ? 0 : 3;
        model a = with_spectrum(&seed, type, rows, cols, margin * cutoff, zeros);
        model b = random_vectors(&seed, type, rows, 1), wanted = least_squares_of(a, b, type), x;
        nz_sparse *matrix = sparse_from(ctx, a, type, NZ_GENERAL, NULL);
        nz_solver *solver = NULL;
        assert_ok(ctx,
                  nz_solver_create(ctx, &(nz_solver_options){.method = NZ_METHOD_LSTSQ}, &solver));
        assert_ok(ctx, nz_factor(ctx, solver, matrix));
        nz_status status = solve_model(ctx, solver, NZ_OP_NONE, b, type, cols, &x);
        bool may_refuse =
            test_device() == NZ_CUDA && nz_is_single(type) && margin > 1 && margin <= 5;
        assert_true(status == NZ_OK || (status == NZ_ERR_INACCURATE && may_refuse));
        /* Rounding A moves x by about epsilon (|x| / sigma + |r| / sigma^2) (Wedin, 1973). */
        model r = residual_of(a, wanted, b);
        double sigma = margin > 1 ? margin * cutoff : 1;
        double moved = nz_epsilon(type) / sigma * (1 + norm_of(r) / sigma / norm_of(wanted));
        if (status == NZ_OK && !(distance(x, wanted) <= (margin > 1 ? 40 * moved : 1e-3)))
            fail_msg("%d by %d, %s, %g times the cutoff: off by %.1e", rows, cols,
                     nz_type_name(type), margin, distance(x, wanted));
        nz_solver_destroy(solver);
        nz_sparse_destroy(matrix);
        for (int k = 0; k < 5; k++)
            model_free((model[]){a, b, wanted, x, r}[k]);
    }
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_cutoff_is_lapacks)};
    return RUN_TESTS(tests);
}
