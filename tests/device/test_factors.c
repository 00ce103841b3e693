/* Determinants, selected inverses and exported factors of well-posed matrices, against LAPACK. */
#include "core/scalar.h"
#include "support/factors.h"

#include <string.h>

typedef struct {
    nz_method method;
    nz_symmetry symmetry;
} family;

static const family families[] = {{NZ_METHOD_CHOLESKY, NZ_HERMITIAN},
                                  {NZ_METHOD_LDLT, NZ_HERMITIAN},
                                  {NZ_METHOD_LDLT, NZ_SYMMETRIC},
                                  {NZ_METHOD_LU, NZ_GENERAL}};

#define FOR_EACH_CASE(type, kind)                                                                  \
    for (nz_type type = 0; type <= NZ_COMPLEX64; type++)                                           \
        for (const family *kind = families; kind < families + 4; kind++)                           \
            if ((nz_is_complex(type) || kind->symmetry != NZ_SYMMETRIC) &&                         \
                (4 * (kind - families) + type) % test_stride() == 0)

static void check_all(nz_context *ctx, model a, nz_type type, family kind, nz_ordering ordering,
                      int cols, uint64_t *seed)
{
    nz_solver_options options = {.method = kind.method, .ordering = ordering};
    factored f = factored_create(ctx, a, type, kind.symmetry, options, seed);
    check_determinant(&f);
    for (int op = 0; op < 3; op++)
        if (a.rows < 100 || op == (int)(type + kind.method) % 3)
            check_inverse(&f, (nz_op)op);
    check_parts(&f, NZ_FORM_LAPACK, cols, seed);
    if (a.rows < 100)
        check_parts(&f, NZ_FORM_EQUILIBRATED, 0, seed);
    factored_free(&f);
}

static void very_sparse_matrices(void **state)
{
    (void)state;
    static const int sizes[] = {1, 2, 7, 40, 130};
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 1;
    FOR_EACH_CASE(type, kind)
    for (int k = 0; k<5; k += test_stride()> 1 ? 3 : 1)
        check_all(ctx, random_matrix(&seed, type, sizes[k], kind->method, kind->symmetry), type,
                  *kind, NZ_ORDERING_AUTO, k == 2 ? 35 : 1 + k % 3, &seed);
    test_context_close(ctx);
}

static void small_fronts_that_pivot(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 2;
    FOR_EACH_CASE(type, kind)
    check_all(ctx, tree_of_blocks(&seed, type, 24, 4, kind->method, kind->symmetry), type, *kind,
              NZ_ORDERING_NATURAL, 2, &seed);
    test_context_close(ctx);
}

/* The engines cut fronts into tiles above 64 rows on a GPU, and above 256 on the CPU. */
static void tiled_fronts(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.threads = 3});
    uint64_t seed = 3;
    int order = test_is_brief() ? 70 : 270;
    FOR_EACH_CASE(type, kind)
    if (type == NZ_FLOAT64 || (type + (kind - families)) % 3 == 0)
        check_all(
            ctx,
            tree_of_blocks(&seed, type, order, 2 + test_is_brief(), kind->method, kind->symmetry),
            type, *kind, NZ_ORDERING_NATURAL, 1, &seed);
    test_context_close(ctx);
}

/* A GPU sums so many children through fronts without pivots, and the CPU bundles them. */
static void hubs_with_many_children(void **state)
{
    (void)state;
    enum { LEAVES = 300 };
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 4;
    for (int hub = 3; hub < 70; hub += 63) {
        nz_method method = hub == 3 ? NZ_METHOD_CHOLESKY : NZ_METHOD_LU;
        model a = model_create(LEAVES + hub, LEAVES + hub);
        for (int j = 0; j < a.cols; j++) {
            model_set(a, j, j, j < LEAVES ? 3 : 200);
            for (int i = NZ_MAX(j + 1, LEAVES); i < a.rows; i++) {
                if (j >= LEAVES || random_below(&seed, hub) < 1 + hub / 4) {
                    model_set(a, i, j, random_value(&seed, NZ_FLOAT64));
                    model_set(a, j, i, AT(a, i, j) * (method == NZ_METHOD_LU ? 0.5 : 1));
                }
            }
        }
        check_all(ctx, a, NZ_FLOAT64, (family){method, NZ_GENERAL}, NZ_ORDERING_NATURAL, 1, &seed);
    }
    test_context_close(ctx);
}

static model inverse_of_grid(int threads, nz_method method, nz_determinant *determinant)
{
    nz_context *ctx = test_context(&(nz_context_options){.threads = threads});
    nz_sparse *a = grid_laplacian(ctx, test_is_brief() ? 30 : 180);
    nz_solver *solver;
    nz_dense z;
    model values = model_from(ctx, nz_sparse_values(a));
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT64, values.rows, 1, &z));
    assert_ok(ctx, nz_solver_create(ctx, &(nz_solver_options){.method = method}, &solver));
    assert_ok(ctx, nz_factor(ctx, solver, a));
    assert_ok(ctx, nz_selected_inverse(ctx, solver, NZ_OP_NONE, z));
    assert_ok(ctx, nz_log_determinant(ctx, solver, determinant));
    model inverse = model_from(ctx, z);
    double trace = 0, n = (double)nz_pattern_describe(nz_sparse_pattern(a)).rows;
    for (int k = 0; k < values.rows; k++)
        trace += creal(values.values[k] * inverse.values[k]);
    assert_float_equal(trace - n, 0, 1e-11 * n);
    model_free(values);
    nz_dense_destroy(&z);
    nz_solver_destroy(solver);
    nz_sparse_destroy(a);
    test_context_close(ctx);
    return inverse;
}

/* The trace of A A^-1 is n, and the bits do not depend on the number of threads. */
static void a_deep_tree_on_many_threads(void **state)
{
    (void)state;
    for (nz_method method = NZ_METHOD_CHOLESKY; method <= NZ_METHOD_LU; method += 2) {
        nz_determinant alone, shared;
        model one = inverse_of_grid(1, method, &alone), many = inverse_of_grid(4, method, &shared);
        assert_memory_equal(one.values, many.values, one.rows * sizeof *one.values);
        assert_memory_equal(&alone, &shared, sizeof alone);
        model_free(one);
        model_free(many);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(very_sparse_matrices),
        cmocka_unit_test(small_fronts_that_pivot),
        cmocka_unit_test(tiled_fronts),
        cmocka_unit_test(hubs_with_many_children),
        cmocka_unit_test(a_deep_tree_on_many_threads),
    };
    return RUN_TESTS(tests);
}
