/* What calls keep is no larger than their operands and result, in any format and direction. */
#include "core/scalar.h"
#include "matrix/pattern.h"
#include "support/operands.h"
#include "support/rows.h"

enum { FIXED_BYTES = 8192 }; /* for the parts of plans that do not shrink with the operands */
static const nz_scalar ONE = {1, 0};

static int64_t bytes_held(nz_context *ctx)
{
    nz_context_trim(ctx);
    return (int64_t)nz_context_memory(ctx, test_device()).bytes;
}

static int64_t dense_bytes(nz_dense view)
{
    return nz_scalars_in(nz_plain_view(view)) * (int64_t)nz_type_size(view.type);
}

/* Also brings the pattern to the device, if it was made on the host. */
static int64_t sparse_bytes(nz_context *ctx, const nz_sparse *a)
{
    nz_rows rows;
    assert_ok(ctx, nz_pattern_rows(ctx, a->pattern, test_device(), a->pattern->by_columns,
                                   NZ_BY_BLOCKS, &rows));
    return (int64_t)nz_pattern_bytes(a->pattern, test_device()) + dense_bytes(a->values);
}

static void assert_within(nz_context *ctx, int64_t before, int64_t operands, uint64_t round)
{
    const int64_t kept = bytes_held(ctx) - before;
    if (kept > operands + FIXED_BYTES)
        fail_msg("round %lu keeps %ld bytes for operands of %ld", round, kept, operands);
}

static test_sparse draw_matrix(nz_context *ctx, uint64_t *seed, nz_type type, int64_t rows,
                               int64_t cols)
{
    return random_sparse(ctx, seed,
                         (sparse_recipe){type, rows, cols,
                                         .density = random_uniform(seed, 0.02, 0.4),
                                         .any_symmetry = true});
}

static void products_with_dense_matrices(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t round = 0; round < test_samples(30, 100); round++) {
        uint64_t seed = round;
        const nz_type type = random_type(&seed, true);
        const nz_product_options options = {(nz_op)(round % 3), .plan = true};
        const int64_t rows = 240, cols = round % 2 ? 240 : 180, width = round % 5 ? 1 : 32;
        test_sparse a = draw_matrix(ctx, &seed, type, rows, cols);
        test_dense b = random_dense(ctx, &seed, type, options.op_a ? rows : cols, width, 1);
        test_dense c = random_dense(ctx, &seed, type, options.op_a ? cols : rows, width, 1);
        const int64_t operands =
            sparse_bytes(ctx, a.matrix) + dense_bytes(b.view) + dense_bytes(c.view);
        const int64_t before = bytes_held(ctx);
        assert_ok(ctx, nz_multiply(ctx, &options, ONE, a.matrix, b.view, ONE, c.view));
        assert_within(ctx, before, operands, round);
        test_sparse_free(&a);
        test_dense_free(&b);
        test_dense_free(&c);
    }
    test_context_close(ctx);
}

static void sampled_products(void **state)
{
    (void)state;
    const nz_product_options outer = {.op_b = NZ_OP_TRANSPOSE, .plan = true};
    nz_context *ctx = test_context(NULL);
    for (uint64_t round = 0; round < test_samples(12, 40); round++) {
        uint64_t seed = round;
        const nz_type type = random_type(&seed, true);
        test_sparse c = draw_matrix(ctx, &seed, type, 240, 240);
        test_dense u = random_dense(ctx, &seed, type, 240, round % 3 ? 1 : 32, 1);
        const int64_t operands = sparse_bytes(ctx, c.matrix) + 2 * dense_bytes(u.view);
        const int64_t before = bytes_held(ctx);
        assert_ok(ctx, nz_multiply_sampled(ctx, &outer, ONE, u.view, u.view, ONE, c.matrix));
        assert_within(ctx, before, operands, round);
        test_sparse_free(&c);
        test_dense_free(&u);
    }
    test_context_close(ctx);
}

/* The operands' blocks are drawn apart, so they seldom fit together. Many terms meet in each cell,
 * and a list of them would be too long. */
static void kept_products_and_sums(void **state)
{
    (void)state;
    enum { SIDE = 120 };
    nz_context *ctx = test_context(NULL);
    for (uint64_t round = 0; round < test_samples(16, 60); round++) {
        uint64_t seed = round;
        const nz_type type = random_type(&seed, true);
        const nz_op op_a = (nz_op)random_below(&seed, 3), op_b = (nz_op)random_below(&seed, 3);
        test_sparse left = draw_matrix(ctx, &seed, type, SIDE, SIDE);
        test_sparse right = draw_matrix(ctx, &seed, type, SIDE, SIDE);
        nz_sparse *a = left.matrix, *b = right.matrix, *c = NULL;
        const int64_t operands = sparse_bytes(ctx, a) + sparse_bytes(ctx, b);
        const int64_t before = bytes_held(ctx);
        if (round % 2) {
            assert_ok(ctx, nz_sparse_add(ctx, ONE, a, ONE, b, &c));
            assert_ok(ctx, nz_sparse_add_into(ctx, ONE, a, ONE, b, c));
        } else {
            assert_ok(ctx, nz_sparse_multiply(ctx, ONE, op_a, a, op_b, b, ONE, NULL, &c));
            assert_ok(ctx, nz_sparse_multiply_into(ctx, ONE, op_a, a, op_b, b, ONE, NULL, c));
        }
        const nz_rows *rows = &c->pattern->home;
        const int64_t result = dense_bytes(c->values) + 4 * rows->map.cells + 8 * SIDE;
        assert_within(ctx, before + result, operands + result, round);
        nz_sparse_destroy(c);
        test_sparse_free(&left);
        test_sparse_free(&right);
    }
    test_context_close(ctx);
}

static void triangular_solves(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t round = 0; round < test_samples(12, 40); round++) {
        uint64_t seed = round;
        const nz_type type = random_type(&seed, false);
        const nz_triangular_options options = {NZ_LOWER, .op = (nz_op)(round % 3),
                                               .unit_diagonal = true};
        test_sparse a = draw_matrix(ctx, &seed, type, 240, 240);
        test_dense x = random_dense(ctx, &seed, type, 240, 1, 1);
        const int64_t operands = sparse_bytes(ctx, a.matrix) + 2 * dense_bytes(x.view);
        const int64_t before = bytes_held(ctx);
        assert_ok(ctx, nz_triangular_solve(ctx, &options, ONE, a.matrix, x.view, x.view));
        assert_within(ctx, before, operands, round);
        test_sparse_free(&a);
        test_dense_free(&x);
    }
    test_context_close(ctx);
}

/* The transposed copy is as large as the matrix, so the analysis has only the vectors' room. */
static void transposed_solve_with_many_rows(void **state)
{
    (void)state;
    enum { ROWS = 5000 };
    const nz_triangular_options options = {NZ_LOWER, .op = NZ_OP_TRANSPOSE, .unit_diagonal = true};
    nz_context *ctx = test_context(NULL);
    plain_rows halving = rows_create(ROWS, ROWS, ROWS);
    for (int i = 0; i < ROWS; i++)
        halving.start[i + 1] = i + 1, halving.col[i] = i / 2;
    nz_sparse *pattern = sparse_of_rows(ctx, &halving), *a = NULL;
    nz_dense x;
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT32, ROWS, 1, &x));
    assert_ok(ctx, nz_sparse_on_pattern(ctx, nz_sparse_pattern(pattern), x, NZ_COPY, &a));
    const int64_t operands = sparse_bytes(ctx, a) + 2 * dense_bytes(x), before = bytes_held(ctx);
    assert_ok(ctx, nz_triangular_solve(ctx, &options, ONE, a, x, x));
    assert_within(ctx, before, operands, 0);
    DESTROY_ALL(a, pattern);
    nz_dense_destroy(&x);
    rows_free(&halving);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_with_dense_matrices),    cmocka_unit_test(sampled_products),
        cmocka_unit_test(kept_products_and_sums),          cmocka_unit_test(triangular_solves),
        cmocka_unit_test(transposed_solve_with_many_rows),
    };
    return RUN_TESTS(tests);
}
