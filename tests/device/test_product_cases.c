/* What products promise besides their values: repeatability, memory, aliasing and refusals. */
#include "support/operands.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const nz_scalar zero = {0, 0}, one = {1, 0};

static nz_dense filled(nz_context *ctx, nz_type type, int64_t rows, int64_t cols,
                       const double *row_major)
{
    nz_dense view;
    assert_ok(ctx, nz_dense_create(ctx, test_device(), type, rows, cols, &view));
    assert_ok(ctx,
              nz_dense_copy(ctx, nz_row_major(NZ_CPU, NZ_FLOAT64, rows, cols, row_major), view));
    return view;
}

static nz_dense constant(nz_context *ctx, nz_type type, int64_t rows, int64_t cols, double value)
{
    nz_dense view, source = {&value, NZ_FLOAT64, NZ_CPU, .rows = rows, .cols = cols};
    assert_ok(ctx, nz_dense_create(ctx, test_device(), type, rows, cols, &view));
    assert_ok(ctx, nz_dense_copy(ctx, source, view));
    return view;
}

static void assert_holds(nz_context *ctx, nz_dense view, const double *row_major)
{
    reference got = read_dense(ctx, view);
    reference wanted =
        read_dense(ctx, nz_row_major(NZ_CPU, NZ_FLOAT64, view.rows, view.cols, row_major));
    assert_memory_equal(got.values, wanted.values, got.rows * got.cols * sizeof *got.values);
    reference_free(&wanted);
    reference_free(&got);
}

static nz_sparse *from_rows(nz_context *ctx, nz_type type, int rows, int cols, const int *start,
                            const int *col, const double *values)
{
    nz_indices indices = {NZ_CSR, rows, cols, start[rows], .row = start, .col = col};
    nz_dense converted = filled(ctx, type, start[rows], 1, values);
    nz_sparse *a = NULL;
    assert_ok(ctx, nz_sparse_create(ctx, &indices, converted, &a));
    nz_dense_destroy(&converted);
    return a;
}

/* Row i has the columns from i * step to before i * step + length, with the values sin(1 + k). */
static nz_sparse *band(nz_context *ctx, nz_type type, int rows, int length, int step)
{
    int *start = calloc(rows + 1, sizeof *start), *col = calloc((size_t)rows * length, sizeof *col);
    double *values = calloc((size_t)rows * length, sizeof *values);
    for (int k = 0; k < rows * length; k++) {
        start[k / length + 1] = k + 1;
        col[k] = k / length * step + k % length;
        values[k] = sin(1 + k);
    }
    nz_sparse *a = from_rows(ctx, type, rows, (rows - 1) * step + length, start, col, values);
    free(start);
    free(col);
    free(values);
    return a;
}

static void duplicates_are_summed_in_place(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = from_rows(ctx, NZ_FLOAT64, 2, 2, (int[]){0, 3, 5}, (int[]){1, 0, 0, 1, 0},
                             (double[]){1, 1, 3, 3, 2});
    nz_dense x = filled(ctx, NZ_FLOAT64, 2, 1, (double[]){1, 2});
    assert_ok(ctx, nz_multiply(ctx, NULL, one, a, x, zero, x));
    assert_holds(ctx, x, (double[]){6, 8});
    assert_ok(ctx, nz_multiply(ctx, NULL, one, a, x, one, x));
    assert_holds(ctx, x, (double[]){38, 44});
    nz_dense_destroy(&x);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

static void unread_output_and_empty_row(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = from_rows(ctx, NZ_FLOAT64, 3, 2, (int[]){0, 2, 2, 3}, (int[]){0, 1, 1},
                             (double[]){1, 2, 3});
    for (int variant = 0; variant < 4; variant++) {
        bool turned = variant & 1;
        nz_product_options options = {turned ? NZ_OP_TRANSPOSE : NZ_OP_NONE, .plan = variant & 2};
        nz_dense x = constant(ctx, NZ_FLOAT64, 2 + turned, 1, 1);
        nz_dense y = constant(ctx, NZ_FLOAT64, 3 - turned, 1, NAN);
        assert_ok(ctx, nz_multiply(ctx, &options, nz_real(2), a, x, zero, y));
        assert_holds(ctx, y, turned ? (double[]){2, 10} : (double[]){6, 0, 6});
        nz_dense_destroy(&x);
        nz_dense_destroy(&y);
    }
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

/* Calls alternate between two teams of threads, and between a plan and none. */
static void check_repeats(nz_context *const contexts[2], const nz_sparse *a, nz_op op, int width)
{
    nz_context *ctx = contexts[0];
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    bool turned = op != NZ_OP_NONE;
    nz_dense b = constant(ctx, NZ_FLOAT32, turned ? info.rows : info.cols, width, 1);
    nz_dense c = constant(ctx, NZ_FLOAT32, turned ? info.cols : info.rows, width, 0);
    reference first[2];
    for (int round = 0; round < (test_is_brief() ? 4 : 50); round++) {
        nz_context *caller = contexts[round / 2 % 2];
        nz_product_options options = {op, .plan = round % 2};
        assert_ok(caller, nz_multiply(caller, &options, one, a, b, zero, c));
        reference got = read_dense(caller, c);
        if (round < 2) {
            first[round] = got;
            continue;
        }
        assert_int_equal(0, memcmp(got.values, first[round % 2].values,
                                   got.rows * got.cols * sizeof *got.values));
        reference_free(&got);
    }
    reference_free(&first[0]);
    reference_free(&first[1]);
    nz_dense_destroy(&b);
    nz_dense_destroy(&c);
}

static void results_repeat_from_the_first_call(void **state)
{
    (void)state;
    nz_context *contexts[] = {test_context(&(nz_context_options){.threads = 1}),
                              test_context(&(nz_context_options){.threads = 3})};
    nz_sparse *matrices[] = {band(contexts[0], NZ_FLOAT32, 1, test_is_brief() ? 9000 : 100000, 0),
                             band(contexts[0], NZ_FLOAT32, 3000, 30, 1)};
    for (int variant = 0; variant < 8; variant++)
        check_repeats(contexts, matrices[variant & 1], variant & 2 ? NZ_OP_TRANSPOSE : NZ_OP_NONE,
                      variant & 4 ? 8 : 1);
    nz_sparse_destroy(matrices[0]);
    nz_sparse_destroy(matrices[1]);
    test_context_close(contexts[0]);
    test_context_close(contexts[1]);
}

/* A plan that treats part of the matrix as dense must not multiply its zeros by infinity. */
static void infinity_reaches_only_its_own_rows(void **state)
{
    (void)state;
    enum { ROWS = 200, LENGTH = 20, POISONED = 100 };
    static const nz_type types[] = {NZ_FLOAT64, NZ_FLOAT32, NZ_FLOAT16, NZ_BFLOAT16};
    nz_context *ctx = test_context(NULL);
    for (int variant = 0; variant < 8; variant++) {
        nz_type type = types[variant / 2];
        int width = variant % 2 ? 32 : 1;
        nz_sparse *a = band(ctx, type, ROWS, LENGTH, 1);
        double b[(ROWS + LENGTH) * 32] = {0};
        b[(ptrdiff_t)POISONED * width] = INFINITY;
        nz_dense x = filled(ctx, type, ROWS + LENGTH - 1, width, b);
        nz_dense y = constant(ctx, type, ROWS, width, 0);
        assert_ok(ctx, nz_multiply(ctx, &(nz_product_options){.plan = true}, one, a, x, zero, y));
        reference got = read_dense(ctx, y);
        for (int k = 0; k < ROWS * width; k++) {
            bool reached = k % width == 0 && k / width <= POISONED && k / width > POISONED - LENGTH;
            assert_true(reached ? isinf(creal(got.values[k])) : got.values[k] == 0);
        }
        reference_free(&got);
        nz_dense_destroy(&x);
        nz_dense_destroy(&y);
        nz_sparse_destroy(a);
    }
    test_context_close(ctx);
}

/* Columns that lie far apart do not fit short codes. */
static void plans_keep_distant_columns(void **state)
{
    (void)state;
    enum { LENGTH = 5 };
    static const int steps[] = {0, 1, 3, 70, 300};
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 1;
    for (size_t k = 0; k < sizeof steps / sizeof *steps; k++) {
        const int rows =
            steps[k] > 3 || test_is_brief() ? 1500 : 120000; /* enough for a card to use codes */
        nz_sparse *a = band(ctx, NZ_FLOAT64, rows, LENGTH, steps[k]);
        test_dense x = random_dense(ctx, &seed, NZ_FLOAT64, (rows - 1) * steps[k] + LENGTH, 1, 1);
        nz_dense y = constant(ctx, NZ_FLOAT64, rows, 1, NAN);
        assert_ok(ctx,
                  nz_multiply(ctx, &(nz_product_options){.plan = true}, one, a, x.view, zero, y));
        reference got = read_dense(ctx, y), wanted = reference_create(rows, 1, 1);
        for (int p = 0; p < rows * LENGTH; p++)
            wanted.values[p / LENGTH] +=
                sin(1 + p) * x.twin.values[p / LENGTH * steps[k] + p % LENGTH];
        assert_close(&got, &wanted, NZ_FLOAT64);
        reference_free(&got);
        reference_free(&wanted);
        nz_dense_destroy(&y);
        test_dense_free(&x);
        nz_sparse_destroy(a);
    }
    test_context_close(ctx);
}

static void plans_are_small_and_repeats_allocate_nothing(void **state)
{
    (void)state;
    enum { ROWS = 8000, LENGTH = 12 };
    const nz_product_options planned = {.plan = true};
    for (int width = 1; width <= 16; width *= 16) {
        nz_context *ctx = test_context(NULL);
        nz_sparse *a = band(ctx, NZ_FLOAT32, ROWS, LENGTH, 1);
        nz_dense b = constant(ctx, NZ_FLOAT32, ROWS + LENGTH - 1, width, 1);
        nz_dense c = constant(ctx, NZ_FLOAT32, ROWS, width, 0);
        assert_ok(ctx, nz_multiply(ctx, NULL, one, a, b, zero, c)); /* uploads the pattern */
        nz_context_trim(ctx);
        size_t operands = nz_context_memory(ctx, test_device()).bytes;
        assert_ok(ctx, nz_multiply(ctx, &planned, one, a, b, zero, c));
        nz_context_trim(ctx);
        assert_true(nz_context_memory(ctx, test_device()).bytes <= 2 * operands);
        assert_ok(ctx, nz_multiply(ctx, &planned, one, a, b, zero, c));
        nz_memory_usage before[] = {nz_context_memory(ctx, NZ_CPU),
                                    nz_context_memory(ctx, test_device())};
        assert_ok(ctx, nz_multiply(ctx, &planned, one, a, b, one, c));
        assert_int_equal(before[0].allocations, nz_context_memory(ctx, NZ_CPU).allocations);
        assert_int_equal(before[1].allocations, nz_context_memory(ctx, test_device()).allocations);
        nz_dense_destroy(&b);
        nz_dense_destroy(&c);
        nz_sparse_destroy(a);
        test_context_close(ctx);
    }
}

/* The operands belong to one context, and the calls to another, which has less and less memory. */
static void running_out_of_memory_leaves_the_output(void **state)
{
    (void)state;
    enum { ROWS = 700, LENGTH = 12, WIDTH = 16 };
    nz_context *ctx = test_context(NULL);
    nz_dense b = constant(ctx, NZ_FLOAT32, ROWS, WIDTH, 0);
    nz_dense c = constant(ctx, NZ_FLOAT32, ROWS + LENGTH - 1, WIDTH, 7);
    nz_sparse *a = band(ctx, NZ_FLOAT32, ROWS, LENGTH, 1);
    nz_status status = NZ_ERR_MEMORY;
    for (size_t limit = 20000; status == NZ_ERR_MEMORY; limit += 4000) {
        nz_context *poor = test_context(&(nz_context_options){.memory_limit = limit});
        nz_product_options options = {NZ_OP_TRANSPOSE, .plan = true};
        status = nz_multiply(poor, &options, one, a, b, zero, c);
        reference got = read_dense(ctx, c);
        for (int64_t k = 0; k < got.rows * got.cols; k++)
            assert_true(got.values[k] == (status == NZ_OK ? 0 : 7));
        reference_free(&got);
        nz_context_destroy(poor);
    }
    assert_int_equal(status, NZ_OK);
    nz_dense_destroy(&b);
    nz_dense_destroy(&c);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

/* Entries in the other triangle are left alone. */
static void check_sampled_triangle(nz_context *ctx, nz_indices in, const int *row, const int *col)
{
    enum { SIDE = 3, ENTRIES = 5 };
    const double complex u[] = {1, 2 * I, 3}, v[] = {5, 7, 11 * I};
    const double complex given[ENTRIES] = {1, 2 + I, 3 - I, 4, 5 * I};
    double complex values[ENTRIES];
    memcpy(values, given, sizeof values);
    nz_sparse *c = NULL;
    assert_ok(ctx,
              nz_sparse_create(ctx, &in, nz_vector(NZ_CPU, NZ_COMPLEX128, ENTRIES, values), &c));
    assert_ok(ctx, nz_multiply_sampled(ctx, &(nz_product_options){.op_b = NZ_OP_TRANSPOSE}, one,
                                       nz_vector(NZ_CPU, NZ_COMPLEX128, SIDE, u),
                                       nz_vector(NZ_CPU, NZ_COMPLEX128, SIDE, v), nz_real(2), c));
    reference got = read_dense(ctx, nz_sparse_values(c)), whole = read_sparse(ctx, c);
    for (int k = 0; k < ENTRIES; k++) {
        const int i = row[k], j = col[k];
        const bool ignored = in.triangle == NZ_LOWER ? i < j : i > j;
        const double complex wanted = ignored ? given[k] : u[i] * v[j] + 2 * given[k];
        assert_true(got.values[k] == wanted);
        if (!ignored && i != j)
            assert_true(whole.values[j * SIDE + i] ==
                        (in.symmetry == NZ_HERMITIAN ? conj(wanted) : wanted));
    }
    reference_free(&got);
    reference_free(&whole);
    nz_sparse_destroy(c);
}

static void a_stored_triangle_gets_its_own_entries(void **state)
{
    (void)state;
    static const int start[] = {0, 2, 4, 5}, major[] = {0, 0, 1, 1, 2}, minor[] = {0, 2, 0, 1, 1};
    static const nz_format formats[] = {NZ_COO, NZ_CSR, NZ_CSC};
    nz_context *ctx = test_context(NULL);
    for (int variant = 0; variant < 24; variant++) {
        const nz_format format = formats[variant % 3];
        const int *row = format == NZ_CSC ? minor : major, *col = format == NZ_CSC ? major : minor;
        nz_indices in = {format,
                         3,
                         3,
                         5,
                         format == NZ_CSR ? start : row,
                         format == NZ_CSC ? start : col,
                         .ignore_other_triangle = true};
        in.triangle = variant / 3 % 2 ? NZ_LOWER : NZ_UPPER;
        in.symmetry = variant / 6 % 2 ? NZ_HERMITIAN : NZ_SYMMETRIC;
        in.ownership = variant / 12 ? NZ_BORROW : NZ_COPY;
        check_sampled_triangle(ctx, in, row, col);
    }
    test_context_close(ctx);
}

static void wrong_calls_are_refused(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = band(ctx, NZ_FLOAT64, 2, 2, 1);
    nz_dense x = constant(ctx, NZ_FLOAT64, 3, 1, 1), y = constant(ctx, NZ_FLOAT64, 2, 1, 7);
    nz_dense single = constant(ctx, NZ_FLOAT32, 3, 1, 1), folded = y;
    folded.row_stride = 0;
    assert_status(ctx, NZ_ERR_INVALID, nz_multiply(ctx, NULL, one, NULL, x, zero, y));
    assert_status(ctx, NZ_ERR_SHAPE, nz_multiply(ctx, NULL, one, a, y, zero, y));
    assert_status(ctx, NZ_ERR_SHAPE, nz_multiply(ctx, NULL, one, a, nz_batch(x, 2, 0), zero, y));
    assert_status(ctx, NZ_ERR_TYPE, nz_multiply(ctx, NULL, one, a, single, zero, y));
    assert_status(ctx, NZ_ERR_TYPE, nz_multiply(ctx, NULL, nz_complex(0, 1), a, x, zero, y));
    assert_status(ctx, NZ_ERR_INVALID, nz_multiply(ctx, NULL, one, a, x, zero, folded));
    assert_status(ctx, NZ_ERR_INVALID,
                  nz_multiply(ctx, &(nz_product_options){.op_b = (nz_op)9}, one, a, x, zero, y));
    assert_status(ctx, NZ_ERR_SHAPE, nz_multiply_sampled(ctx, NULL, one, y, x, zero, a));
    assert_status(ctx, NZ_ERR_TYPE, nz_multiply_sampled(ctx, NULL, one, y, single, zero, a));
    assert_holds(ctx, y, (double[]){7, 7});
    nz_dense_destroy(&x);
    nz_dense_destroy(&y);
    nz_dense_destroy(&single);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(duplicates_are_summed_in_place),
        cmocka_unit_test(unread_output_and_empty_row),
        cmocka_unit_test(results_repeat_from_the_first_call),
        cmocka_unit_test(infinity_reaches_only_its_own_rows),
        cmocka_unit_test(plans_keep_distant_columns),
        cmocka_unit_test(plans_are_small_and_repeats_allocate_nothing),
        cmocka_unit_test(running_out_of_memory_leaves_the_output),
        cmocka_unit_test(a_stored_triangle_gets_its_own_entries),
        cmocka_unit_test(wrong_calls_are_refused),
    };
    return RUN_TESTS(tests);
}
