/* Results from the factors of random matrices with zero and tiny diagonals, whose values change
 * completely under one analysis. NZ_RANDOM_SYSTEMS sets how many there are. */
#include "core/scalar.h"
#include "support/factors.h"

#include <math.h>
#include <stdlib.h>

/* Its pattern has a full diagonal, and all pairs (2 k, 2 k + 1). */
static model draw_pattern(uint64_t *seed, int n, bool symmetric)
{
    model a = model_create(n, n);
    int64_t band = 1 + random_below(seed, n), extra = random_below(seed, 6 * (int64_t)n);
    for (int64_t k = 0; k < n + extra; k++) {
        int i = (int)(k % n), j = (int)((k < n ? i ^ 1 : i + random_below(seed, band)) % n);
        STORED(a, i, i) = STORED(a, i, j) = true;
        STORED(a, j, i) |= symmetric;
    }
    return a;
}

static model draw_values(uint64_t *seed, model pattern, nz_type type, nz_symmetry symmetry)
{
    model a = model_op(pattern, NZ_OP_NONE);
    int64_t weak_share = random_below(seed, 4);
    for (int j = 0; j < a.cols; j++) {
        for (int i = symmetry == NZ_GENERAL ? 0 : j; i < a.rows; i++) {
            double complex value = STORED(a, i, j) ? random_value(seed, type) : 0;
            if (i == j && (i ^ 1) < a.rows && random_below(seed, 3) < weak_share)
                value *= random_below(seed, 2) ? 0 : pow(10, random_uniform(seed, -9, 0));
            AT(a, i, j) = i == j && symmetry == NZ_HERMITIAN ? creal(value) : value;
            if (i != j && symmetry != NZ_GENERAL)
                AT(a, j, i) = symmetry == NZ_HERMITIAN ? conj(value) : value;
        }
    }
    model_round(a, type);
    return a;
}

/* Returns whether the matrix was regular enough to be checked. */
static bool check_if_regular(const factored *f, uint64_t *seed)
{
    if (!(f->condition * nz_epsilon(f->type) < 1e-3))
        return false;
    check_determinant(f);
    check_inverse(f, (nz_op)random_below(seed, 3));
    check_parts(f, NZ_FORM_LAPACK, 1, seed);
    return true;
}

static void random_matrices(void **state)
{
    (void)state;
    const char *wanted = getenv("NZ_RANDOM_SYSTEMS");
    long count = wanted ? strtol(wanted, NULL, 10) : test_samples(24, 200), checked = 0;
    nz_context *ctx = test_context(NULL);
    for (long number = 0; number < count; number++) {
        uint64_t seed = (uint64_t)number;
        nz_type type = (nz_type)(number % 4);
        nz_symmetry symmetry = (nz_symmetry)(number % 3);
        int n = 2 + (int)random_below(&seed, number % 5 ? 40 : 150);
        model pattern = draw_pattern(&seed, n, symmetry != NZ_GENERAL);
        factored f = factored_create(ctx, draw_values(&seed, pattern, type, symmetry), type,
                                     symmetry, (nz_solver_options){0}, &seed);
        checked += check_if_regular(&f, &seed);
        factored_follow(&f, draw_values(&seed, pattern, type, symmetry));
        nz_sparse_destroy(f.matrix);
        f.matrix = sparse_from(ctx, f.a, type, symmetry, &seed);
        assert_ok(ctx, nz_factor(ctx, f.solver, f.matrix));
        checked += check_if_regular(&f, &seed);
        model_free(pattern);
        factored_free(&f);
    }
    assert_true(checked >= count);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_matrices)};
    return RUN_TESTS(tests);
}
