/* Products and sums of sparse matrices. */
#include "core/scalar.h"
#include "support/budget.h"
#include "support/operands.h"
#include "support/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const nz_scalar ZERO = {0, 0}, ONE = {1, 0};

/* alpha op(A) op(B) + beta D, or without B the sum alpha A + beta D. */
typedef struct {
    nz_type type;
    nz_scalar alpha, beta;
    nz_op op_a, op_b;
    test_sparse a, b, d;
} problem;

static test_sparse draw_operand(nz_context *ctx, uint64_t *seed, sparse_recipe recipe, nz_op op,
                                int64_t rows, int64_t cols)
{
    recipe.rows = op == NZ_OP_NONE ? rows : cols;
    recipe.cols = op == NZ_OP_NONE ? cols : rows;
    if (op != NZ_OP_NONE)
        recipe.blocks = (nz_blocks){recipe.blocks.cols, recipe.blocks.rows, false};
    recipe.density = pow(random_uniform(seed, 0, 1), 4);
    if (!recipe.own_patterns && random_below(seed, 3) == 0)
        recipe.batch = 1;
    return random_sparse(ctx, seed, recipe);
}

/* Of the rows, the inner dimension and the columns; often all the same. */
static void draw_block_sides(uint64_t *seed, int32_t side[3])
{
    const bool square = random_below(seed, 2);
    for (int k = 0; k < 3; k++)
        side[k] =
            k && square ? side[0] : 1 + (int32_t)random_below(seed, random_below(seed, 3) ? 4 : 9);
}

static problem draw_problem(nz_context *ctx, uint64_t *seed, bool product, int64_t most_cols,
                            bool blocks_fit)
{
    problem p = {.type = random_type(seed, true)};
    p.alpha = random_coefficient(seed, p.type);
    p.beta = random_coefficient(seed, p.type);
    sparse_recipe recipe = {
        .type = p.type, .batch = random_below(seed, 4) ? 1 : 3, .any_symmetry = true};
    recipe.own_patterns = recipe.batch > 1 && random_below(seed, 3) == 0;
    int64_t rows = random_size(seed, most_cols > 100 ? 6 : 40), cols = random_size(seed, most_cols);
    int64_t inner = product ? random_size(seed, most_cols > 100 ? 12 : 80) : cols;
    if (most_cols <= 100 && random_below(seed, 3) == 0)
        inner = cols = rows;
    int32_t side[3] = {0};
    if (blocks_fit) {
        draw_block_sides(seed, side);
        side[1] = product ? side[1] : side[2];
        rows = nz_round_up(rows, side[0]), cols = nz_round_up(cols, side[2]);
        inner = nz_round_up(inner, side[1]);
    }
    recipe.blocks = (nz_blocks){side[1], side[2], false};
    if (product) {
        p.op_a = (nz_op)random_below(seed, 3);
        p.op_b = (nz_op)random_below(seed, 3);
        p.b = draw_operand(ctx, seed, recipe, p.op_b, inner, cols);
    }
    recipe.blocks = (nz_blocks){side[0], side[1], false};
    p.a = draw_operand(ctx, seed, recipe, p.op_a, rows, inner);
    recipe.blocks.cols = side[2];
    if (!product || random_below(seed, 2))
        p.d = draw_operand(ctx, seed, recipe, NZ_OP_NONE, rows, cols);
    return p;
}

static void problem_free(problem *p)
{
    test_sparse_free(&p->a);
    test_sparse_free(&p->b);
    test_sparse_free(&p->d);
}

/* Makes *c if there is none yet, and otherwise writes its values. */
static nz_status evaluate(nz_context *ctx, const problem *p, nz_sparse **c)
{
    const nz_sparse *a = p->a.matrix, *b = p->b.matrix, *d = p->d.matrix;
    if (!b)
        return *c ? nz_sparse_add_into(ctx, p->alpha, a, p->beta, d, *c)
                  : nz_sparse_add(ctx, p->alpha, a, p->beta, d, c);
    return *c ? nz_sparse_multiply_into(ctx, p->alpha, p->op_a, a, p->op_b, b, p->beta, d, *c)
              : nz_sparse_multiply(ctx, p->alpha, p->op_a, a, p->op_b, b, p->beta, d, c);
}

static void assert_solves(nz_context *ctx, const problem *p, const nz_sparse *c)
{
    reference a = reference_op(&p->a.twin, p->op_a), b = reference_op(&p->b.twin, p->op_b);
    reference wanted = reference_product(p->alpha, &a, p->b.matrix ? &b : NULL, p->beta,
                                         p->d.matrix ? &p->d.twin : NULL);
    reference got = read_sparse(ctx, c);
    assert_close(&got, &wanted, p->type);
    assert_memory_equal(got.stored, wanted.stored, got.rows * got.cols * got.batch);
    reference_free(&a);
    reference_free(&b);
    reference_free(&wanted);
    reference_free(&got);
}

static int64_t nnz_of(const nz_sparse *a)
{
    return nz_pattern_describe(nz_sparse_pattern(a)).nnz;
}

static void assert_same_bits(nz_context *ctx, const nz_sparse *c, const reference *values)
{
    reference got = read_dense(ctx, nz_sparse_values(c));
    assert_memory_equal(got.values, values->values, got.rows * got.batch * sizeof *got.values);
    reference_free(&got);
}

/* The same cells in some other order. */
static void convert_result(nz_context *ctx, uint64_t *seed, nz_sparse **c)
{
    const nz_format format = (nz_format)random_below(seed, NZ_BSC + 1);
    nz_blocks blocks = {1, 1, false};
    if (format == NZ_BSR || format == NZ_BSC) {
        blocks = nz_pattern_describe(nz_sparse_pattern(*c)).blocks;
        blocks.column_major = random_below(seed, 2);
    }
    nz_sparse *old = *c;
    assert_ok(ctx, nz_sparse_convert(ctx, old, format, blocks, c));
    nz_sparse_destroy(old);
}

static void sample(bool product, int rounds, int64_t most_cols)
{
    nz_context *ctx = test_context(NULL);
    for (int round = 0; round < test_samples(rounds / 4, rounds); round++) {
        uint64_t seed = round + most_cols;
        problem p = draw_problem(ctx, &seed, product, most_cols, round % 3 == 2);
        nz_sparse *c = NULL;
        assert_ok(ctx, evaluate(ctx, &p, &c));
        assert_solves(ctx, &p, c);
        if (p.a.recipe.blocks.rows && p.op_a == NZ_OP_NONE)
            assert_int_equal(nz_pattern_describe(nz_sparse_pattern(c)).blocks.rows,
                             p.a.recipe.blocks.rows);

        int64_t counted = nnz_of(c);
        if (product)
            assert_ok(ctx, nz_sparse_multiply_count(ctx, p.op_a, p.a.matrix, p.op_b, p.b.matrix,
                                                    p.d.matrix, &counted));
        assert_int_equal(counted, nnz_of(c));

        reference first = read_dense(ctx, nz_sparse_values(c));
        assert_ok(ctx, evaluate(ctx, &p, &c));
        assert_same_bits(ctx, c, &first);
        reference_free(&first);
        if (round % 4 == 1) {
            convert_result(ctx, &seed, &c);
            nz_context_trim(ctx);
            assert_ok(ctx, evaluate(ctx, &p, &c));
        }
        test_sparse_redraw(ctx, &seed, &p.a);
        test_sparse_redraw(ctx, &seed, product ? &p.b : &p.d);
        int64_t before = test_allocations(ctx);
        assert_ok(ctx, evaluate(ctx, &p, &c));
        assert_int_equal(test_allocations(ctx), before);
        assert_solves(ctx, &p, c);
        nz_sparse_destroy(c);
        problem_free(&p);
    }
    test_context_close(ctx);
}

static void products_match_the_dense_reference(void **state)
{
    (void)state;
    sample(true, 400, 60);
    sample(true, 32, 9000);
}

static void sums_match_the_dense_reference(void **state)
{
    (void)state;
    sample(false, 400, 60);
    sample(false, 24, 3000);
}

static void an_empty_product_has_no_entries(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = sparse_of(ctx, 3, 2, (double[]){2, 0, 0, 0, 5, 0});
    nz_sparse *b = sparse_of(ctx, 2, 2, (double[]){0, 0, 0, 7}), *c = NULL;
    assert_ok(ctx, nz_sparse_multiply(ctx, ONE, NZ_OP_NONE, a, NZ_OP_NONE, b, ZERO, NULL, &c));
    assert_rows(ctx, c, &(plain_rows){3, 2, (int64_t[]){0, 0, 0, 0}, NULL, NULL});
    DESTROY_ALL(a, b, c);
    test_context_close(ctx);
}

static void the_pattern_ignores_values(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = sparse_of(ctx, 2, 2, (double[]){1, 2, 0, 3});
    nz_sparse *b = sparse_of(ctx, 2, 2, (double[]){1, -2, 0, 1});
    nz_sparse *nan = sparse_of(ctx, 2, 2, (double[]){NAN, 0, NAN, 0});
    nz_sparse *sum = NULL, *scaled = NULL, *product = NULL;
    assert_ok(ctx, nz_sparse_add(ctx, ONE, a, ONE, b, &sum));
    plain_rows upper = {2, 2, (int64_t[]){0, 2, 3}, (int64_t[]){0, 1, 1}, (double[]){2, 0, 4}};
    assert_rows(ctx, sum, &upper);

    plain_rows full = {2, 2, (int64_t[]){0, 2, 4}, (int64_t[]){0, 1, 0, 1}, (double[]){1, 2, 0, 3}};
    assert_ok(ctx, nz_sparse_add(ctx, ONE, a, ZERO, nan, &scaled));
    assert_rows(ctx, scaled, &full);
    full.value = (double[]){1, 0, 0, 3};
    assert_ok(ctx, nz_sparse_multiply(ctx, ONE, NZ_OP_NONE, a, NZ_OP_NONE, b, ZERO, nan, &product));
    assert_rows(ctx, product, &full);
    DESTROY_ALL(a, b, nan, sum, scaled, product);
    test_context_close(ctx);
}

static void counts_pass_two_to_the_31(void **state)
{
    (void)state;
    enum { N = 46341 };
    if (test_is_brief())
        skip();
    nz_context *ctx = test_context(NULL);
    double *ones = malloc(N * sizeof *ones);
    for (int k = 0; k < N; k++)
        ones[k] = 1;
    nz_sparse *a = sparse_of(ctx, N, 1, ones);
    int64_t nnz = 0;
    assert_ok(ctx, nz_sparse_multiply_count(ctx, NZ_OP_NONE, a, NZ_OP_TRANSPOSE, a, NULL, &nnz));
    assert_int_equal(nnz, 2147488281);
    nz_sparse_destroy(a);
    free(ones);
    test_context_close(ctx);
}

static void results_go_into_any_matrix_with_their_pattern(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = sparse_of(ctx, 2, 2, (double[]){1, 2, 0, 3}), *c = NULL;
    plain_rows wanted = {2, 2, (int64_t[]){0, 2, 3}, (int64_t[]){0, 1, 1}, (double[]){2, 10, 12}};
    assert_ok(ctx, nz_sparse_multiply_into(ctx, ONE, NZ_OP_NONE, a, NZ_OP_NONE, a, ONE, a, a));
    assert_rows(ctx, a, &wanted);

    /* A pattern of the same size, probably at the address of the one that C came from. */
    assert_ok(ctx, nz_sparse_add(ctx, ONE, a, ZERO, a, &c));
    nz_sparse_destroy(a);
    a = sparse_of(ctx, 2, 2, (double[]){1, 0, 2, 3});
    assert_status(ctx, NZ_ERR_PATTERN, nz_sparse_add_into(ctx, ONE, a, ZERO, a, c));
    assert_rows(ctx, c, &wanted);
    DESTROY_ALL(a, c);
    test_context_close(ctx);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    uint64_t seed = 1;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = sparse_of(ctx, 2, 3, (double[]){1, 2, 0, 3, 0, 1}), *c = NULL;
    nz_sparse *b = sparse_of(ctx, 2, 2, (double[]){1, 2, 0, 3});
    test_sparse single = random_sparse(ctx, &seed, (sparse_recipe){NZ_FLOAT32, 2, 3, .density = 1});
    test_sparse two = random_sparse(ctx, &seed, (sparse_recipe){NZ_FLOAT64, 2, 3, 1, .batch = 2});
    test_sparse three = random_sparse(ctx, &seed, (sparse_recipe){NZ_FLOAT64, 2, 3, 1, .batch = 3});
    const nz_op none = NZ_OP_NONE;
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_multiply(ctx, ONE, none, a, none, b, ONE, NULL, &c));
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_multiply(ctx, ONE, none, b, none, a, ONE, b, &c));
    assert_status(ctx, NZ_ERR_INVALID, nz_sparse_multiply(ctx, ONE, 9, b, none, a, ONE, a, &c));
    assert_status(ctx, NZ_ERR_INVALID, nz_sparse_add(ctx, ONE, a, ONE, NULL, &c));
    assert_status(ctx, NZ_ERR_TYPE, nz_sparse_add(ctx, ONE, a, ONE, single.matrix, &c));
    assert_status(ctx, NZ_ERR_TYPE, nz_sparse_add(ctx, nz_complex(1, 1), a, ONE, a, &c));
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_add(ctx, ONE, two.matrix, ONE, three.matrix, &c));
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_add_into(ctx, ONE, a, ONE, a, b));
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_add_into(ctx, ONE, two.matrix, ONE, a, a));
    assert_null(c);
    DESTROY_ALL(a, b);
    test_sparse_free(&single);
    test_sparse_free(&two);
    test_sparse_free(&three);
    test_context_close(ctx);
}

/* Expands, sorts and compresses, which is like neither back end. */
typedef struct {
    int64_t col;
    double value;
} term;

static int by_column(const void *a, const void *b)
{
    int64_t first = ((const term *)a)->col, second = ((const term *)b)->col;
    return (first > second) - (first < second);
}

static plain_rows plain_product(const plain_rows *a, const plain_rows *b)
{
    int64_t products = 0;
    for (int64_t p = 0; p < a->start[a->rows]; p++)
        products += b->start[a->col[p] + 1] - b->start[a->col[p]];
    plain_rows c = rows_create(a->rows, b->cols, products);
    term *terms = malloc((products + 1) * sizeof *terms);
    for (int64_t i = 0, cells = 0; i < a->rows; c.start[++i] = cells) {
        int64_t count = 0;
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++)
            for (int64_t q = b->start[a->col[p]]; q < b->start[a->col[p] + 1]; q++)
                terms[count++] = (term){b->col[q], a->value[p] * b->value[q]};
        qsort(terms, count, sizeof *terms, by_column);
        for (int64_t k = 0; k < count; k++) {
            cells += k == 0 || terms[k].col != terms[k - 1].col;
            c.col[cells - 1] = terms[k].col;
            c.value[cells - 1] += terms[k].value;
        }
    }
    free(terms);
    return c;
}

/* The values of A B, which a repeat must give again. They are checked against `wanted` if that is
 * given. */
static reference multiply_with(nz_context_options options, const plain_rows factors[2],
                               const plain_rows *wanted)
{
    nz_context *ctx = test_context(&options);
    nz_sparse *a = sparse_of_rows(ctx, &factors[0]), *b = sparse_of_rows(ctx, &factors[1]), *c;
    assert_ok(ctx, nz_sparse_multiply(ctx, ONE, NZ_OP_NONE, a, NZ_OP_NONE, b, ZERO, NULL, &c));
    reference values = read_dense(ctx, nz_sparse_values(c));
    if (wanted)
        assert_rows(ctx, c, wanted);
    assert_ok(ctx, nz_sparse_multiply_into(ctx, ONE, NZ_OP_NONE, a, NZ_OP_NONE, b, ZERO, NULL, c));
    assert_same_bits(ctx, c, &values);
    DESTROY_ALL(a, b, c);
    test_context_close(ctx);
    return values;
}

static size_t room_for(const plain_rows *a, int bytes_per_entry)
{
    return 12000 + 24 * a->rows + bytes_per_entry * a->start[a->rows];
}

/* Rows from empty to thousands long, in bands and over millions of columns. A limit that leaves
 * little beyond the three matrices, or other threads, must not change a bit. */
static void uneven_rows_give_the_same_bits_in_little_memory(void **state)
{
    (void)state;
    const int64_t rows = test_is_brief() ? 40 : 1500, cols[] = {700, 200000, 5000000};
    for (uint64_t round = 0, seed = 7; round < 6; round++) {
        plain_rows factors[] = {
            uneven_rows(&seed, rows, 400, 400, round % 2 ? 4 : 24),
            uneven_rows(&seed, 400, cols[round % 3], round < 3 ? 90 : 0, round % 2 ? 6 : 30)};
        plain_rows wanted = plain_product(&factors[0], &factors[1]);
        size_t limit =
            room_for(&factors[0], 24) + room_for(&factors[1], 24) + room_for(&wanted, 13);
        reference first = multiply_with((nz_context_options){.threads = 3}, factors, &wanted);
        reference second =
            multiply_with((nz_context_options){.threads = 1, .memory_limit = limit}, factors, NULL);
        assert_int_equal(first.rows, second.rows);
        assert_memory_equal(first.values, second.values, first.rows * sizeof *first.values);
        reference_free(&first);
        reference_free(&second);
        rows_free(&factors[0]);
        rows_free(&factors[1]);
        rows_free(&wanted);
    }
}

/* Past the sizes for which a sum takes short cuts. B is A with every other row left out. */
static void a_large_sum_doubles_the_common_entries(void **state)
{
    (void)state;
    uint64_t seed = 2;
    nz_context *ctx = test_context(NULL);
    plain_rows rows = uneven_rows(&seed, test_is_brief() ? 4000 : 16000, 50000, 0, 30);
    plain_rows half = rows_create(rows.rows, rows.cols, rows.start[rows.rows]);
    nz_sparse *a = sparse_of_rows(ctx, &rows), *c = NULL;
    for (int64_t i = 0, count = 0; i < rows.rows; half.start[++i] = count)
        for (int64_t p = rows.start[i]; i % 2 && p < rows.start[i + 1]; p++, count++) {
            half.col[count] = rows.col[p];
            half.value[count] = rows.value[p];
            rows.value[p] *= 2;
        }
    nz_sparse *b = sparse_of_rows(ctx, &half);
    assert_ok(ctx, nz_sparse_add(ctx, ONE, b, ONE, a, &c));
    assert_rows(ctx, c, &rows);
    DESTROY_ALL(a, b, c);
    rows_free(&rows);
    rows_free(&half);
    test_context_close(ctx);
}

static bool refuse(void *user, const char *phase, double fraction)
{
    (void)user, (void)phase, (void)fraction;
    return false;
}

static void a_product_can_be_cancelled(void **state)
{
    (void)state;
    nz_context *ctx = test_context(&(nz_context_options){.progress = refuse});
    nz_sparse *a = sparse_of(ctx, 2, 2, (double[]){1, 2, 0, 3}), *c = NULL;
    assert_status(ctx, NZ_ERR_CANCELLED,
                  nz_sparse_multiply(ctx, ONE, NZ_OP_NONE, a, NZ_OP_NONE, a, ZERO, NULL, &c));
    assert_null(c);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_match_the_dense_reference),
        cmocka_unit_test(sums_match_the_dense_reference),
        cmocka_unit_test(an_empty_product_has_no_entries),
        cmocka_unit_test(the_pattern_ignores_values),
        cmocka_unit_test(counts_pass_two_to_the_31),
        cmocka_unit_test(results_go_into_any_matrix_with_their_pattern),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(uneven_rows_give_the_same_bits_in_little_memory),
        cmocka_unit_test(a_large_sum_doubles_the_common_entries),
        cmocka_unit_test(a_product_can_be_cancelled),
    };
    return RUN_TESTS(tests);
}
