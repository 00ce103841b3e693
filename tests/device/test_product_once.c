/* Products straight from index arrays, against a dense reference. */
#include "core/scalar.h"
#include "support/operands.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    nz_indices indices;
    void *major, *minor;
    nz_dense values;
    reference twin;
} given;

static void set_index(const given *a, void *array, int64_t k, int64_t index)
{
    if (a->indices.index_type == NZ_INT64)
        ((int64_t *)array)[k] = index;
    else
        ((int32_t *)array)[k] = (int32_t)index;
}

/* Lines have up to `longest` entries in any order, with duplicates, within `reach` of a diagonal.
 */
static given draw(nz_context *ctx, uint64_t *seed, nz_type type, int64_t rows, int64_t cols,
                  int64_t longest, int64_t reach)
{
    given a = {{(nz_format)random_below(seed, 3), rows, cols,
                .index_type = (nz_index_type)random_below(seed, 2), .base = !random_below(seed, 8)},
               .twin = reference_create(rows, cols, 1)};
    const bool by_columns = a.indices.format == NZ_CSC, is_coo = a.indices.format == NZ_COO;
    const int64_t lines = by_columns ? cols : rows, across = by_columns ? rows : cols;
    const int64_t room = lines * (longest + 1) + 1, base = a.indices.base;
    double complex *values = calloc(room, sizeof *values);
    a.major = calloc(room, sizeof(int64_t)), a.minor = calloc(room, sizeof(int64_t));
    int64_t k = 0;
    set_index(&a, a.major, 0, base);
    for (int64_t line = 0; line < lines; line++) {
        for (int64_t left = across ? random_below(seed, longest + 1) : 0; left > 0; left--, k++) {
            const int64_t other = (line * across / lines + random_below(seed, reach)) % across;
            const int64_t at = by_columns ? other * cols + line : line * cols + other;
            values[k] = CMPLX(random_below(seed, 9) - 4, nz_is_complex(type) * (k % 3)) / 16.0;
            a.twin.values[at] += values[k];
            a.twin.stored[at] = true;
            set_index(&a, a.minor, k, other + base);
            if (is_coo)
                set_index(&a, a.major, k, line + base);
        }
        if (!is_coo)
            set_index(&a, a.major, line + 1, k + base);
    }
    a.indices.entries = k;
    a.indices.row = by_columns ? a.minor : a.major;
    a.indices.col = by_columns ? a.major : a.minor;
    nz_dense drawn = nz_vector(NZ_CPU, nz_make_type(nz_is_complex(type), false), k, values);
    drawn.row_stride = nz_is_complex(type) ? 1 : 2;
    assert_ok(ctx, nz_dense_create(ctx, NZ_CPU, type, k, 1, &a.values));
    assert_ok(ctx, nz_dense_copy(ctx, drawn, a.values));
    free(values);
    return a;
}

static void given_free(given *a)
{
    free(a->major);
    free(a->minor);
    nz_dense_destroy(&a->values);
    reference_free(&a->twin);
}

static test_dense draw_dense(nz_context *ctx, uint64_t *seed, nz_type type, bool turned,
                             int64_t rows, int64_t cols)
{
    return random_dense(ctx, seed, type, turned ? cols : rows, turned ? rows : cols, 1);
}

static void check(nz_context *ctx, uint64_t *seed, int64_t rows, int64_t inner, int64_t longest)
{
    const nz_product_options options = {(nz_op)random_below(seed, 3), (nz_op)random_below(seed, 3),
                                        .swap = random_below(seed, 2)};
    const nz_type type = random_type(seed, false);
    const nz_type own = random_below(seed, 2) ? type : nz_make_type(false, nz_is_single(type));
    const nz_scalar alpha = random_coefficient(seed, type), beta = random_coefficient(seed, type);
    const int64_t width = random_below(seed, 2) ? 1 : random_size(seed, 26);
    const bool swap = options.swap, turned = (options.op_a != NZ_OP_NONE) != swap;
    given a = draw(ctx, seed, own, turned ? inner : rows, turned ? rows : inner, longest,
                   random_below(seed, 2) ? 9 : 9999);
    test_dense b = draw_dense(ctx, seed, type, (options.op_b != NZ_OP_NONE) != swap, inner, width);
    test_dense c = draw_dense(ctx, seed, type, swap, rows, width);
    for (int64_t k = 0; beta.re == 0 && beta.im == 0 && k < rows * width; k++)
        c.twin.values[k] = NAN;
    test_dense_update(ctx, &c);
    assert_ok(ctx,
              nz_multiply_once(ctx, &options, alpha, &a.indices, a.values, b.view, beta, c.view));
    reference left = reference_op(&a.twin, options.op_a);
    reference right = reference_op(&b.twin, options.op_b), got = read_dense(ctx, c.view);
    reference wanted =
        reference_product(alpha, swap ? &right : &left, swap ? &left : &right, beta, &c.twin);
    assert_close(&got, &wanted, type);
    reference_free(&left);
    reference_free(&right);
    reference_free(&got);
    reference_free(&wanted);
    test_dense_free(&b);
    test_dense_free(&c);
    given_free(&a);
}

static void sampled_operands(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 1;
    for (int round = 0; round < test_samples(40, 600); round++) {
        const int64_t rows = random_size(&seed, 30);
        check(ctx, &seed, rows, random_size(&seed, 30), 6);
    }
    for (int round = 0; round < test_samples(2, 40); round++)
        check(ctx, &seed, round % 2 ? 900 : 20, round % 2 ? 20 : 900, 60);
    test_context_close(ctx);
}

enum { ROWS = 9000, COLS = 100 };

/* Sums that round, so that their order shows. y starts as x, which it overwrites. */
static nz_status multiply_in_place(nz_context *ctx, const given *a, nz_op op, double *y)
{
    for (int i = 0; i < ROWS; i++)
        y[i] = 1.0 / (i + 3);
    nz_dense tall = nz_vector(NZ_CPU, NZ_FLOAT64, ROWS, y), flat = tall;
    flat.rows = COLS;
    return nz_multiply_once(ctx, &(nz_product_options){.op_a = op}, nz_real(1), &a->indices,
                            a->values, op ? tall : flat, nz_real(0), op ? flat : tall);
}

static void check_refusal(nz_context *ctx, const given *a, nz_op op, void *array, int64_t k,
                          int64_t index, double *y)
{
    const size_t size = a->indices.index_type == NZ_INT64 ? 8 : 4;
    int64_t kept;
    memcpy(&kept, (char *)array + k * size, size);
    set_index(a, array, k, index);
    assert_int_equal(multiply_in_place(ctx, a, op, y), NZ_ERR_INVALID);
    for (int i = 0; i < ROWS; i++)
        assert_true(y[i] == 1.0 / (i + 3));
    memcpy((char *)array + k * size, &kept, size);
}

static void repeats_and_refusals(void **state)
{
    (void)state;
    nz_context *one = test_context(&(nz_context_options){.threads = 1});
    nz_context *three = test_context(&(nz_context_options){.threads = 3});
    double *y = calloc(2 * ROWS, sizeof *y);
    uint64_t seed = 2;
    for (int round = 0; round < test_samples(1, 12); round++) {
        given a = draw(one, &seed, NZ_FLOAT64, ROWS, COLS, round % 2 ? 9 : 40, 2000);
        const nz_op op = (nz_op)random_below(&seed, 2);
        assert_ok(one, multiply_in_place(one, &a, op, y));
        assert_ok(three, multiply_in_place(three, &a, op, y + ROWS));
        assert_memory_equal(y, y + ROWS, ROWS * sizeof *y);
        const int64_t base = a.indices.base, k = random_below(&seed, a.indices.entries);
        const int64_t across = a.indices.format == NZ_CSC ? ROWS : COLS;
        check_refusal(three, &a, op, a.minor, k, across + base, y);
        check_refusal(three, &a, op, a.minor, k, base - 1, y);
        check_refusal(three, &a, op, a.major, random_below(&seed, COLS), base - 1, y);
        check_refusal(three, &a, op, a.major, random_below(&seed, COLS), INT32_MAX, y);
        given_free(&a);
    }
    free(y);
    test_context_close(one);
    test_context_close(three);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sampled_operands),
        cmocka_unit_test(repeats_and_refusals),
    };
    return RUN_TESTS(tests);
}
