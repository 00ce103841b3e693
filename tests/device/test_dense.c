/* Dense operations on random views of every layout, against sums over their dense twins. */
#include "core/context.h"
#include "core/scalar.h"
#include "support/budget.h"
#include "support/operands.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HOST(rows, cols, data) nz_row_major(NZ_CPU, NZ_FLOAT64, rows, cols, data)

static nz_context *ctx;
static uint64_t seed;

static int open_context(void **state)
{
    (void)state;
    ctx = test_context(&(nz_context_options){.threads = 3});
    seed = 3;
    return 0;
}

static int close_context(void **state)
{
    (void)state;
    test_context_close(ctx);
    return 0;
}

static bool one_in(int64_t n)
{
    return random_below(&seed, n) == 0;
}

static double complex number(nz_scalar x)
{
    return CMPLX(x.re, x.im);
}

static int64_t size_of(const reference *r)
{
    return r->rows * r->cols * r->batch;
}

/* Frees `wanted`. */
static void assert_holds(nz_dense view, reference wanted)
{
    reference got = read_dense(ctx, view);
    assert_close(&got, &wanted, view.type);
    reference_free(&got);
    reference_free(&wanted);
}

static void assert_numbers(nz_dense view, const double *wanted)
{
    double got[16];
    assert_ok(ctx, nz_dense_copy(ctx, view, HOST(view.rows, view.cols, got)));
    assert_memory_equal(got, wanted, view.rows * view.cols * sizeof *got);
}

static nz_dense on_device(int64_t rows, int64_t cols, const double *numbers)
{
    nz_dense made;
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT64, rows, cols, &made));
    assert_ok(ctx, nz_dense_copy(ctx, HOST(rows, cols, numbers), made));
    return made;
}

static void check_reductions(const test_dense *x, const test_dense *y)
{
    double complex dot = 0;
    double norms[3] = {0}, norm;
    for (int64_t k = 0; k < size_of(&x->twin); k++) {
        double complex value = x->twin.values[k];
        dot += conj(value) * y->twin.values[k % size_of(&y->twin)];
        norms[NZ_NORM_TWO] += creal(conj(value) * value);
        norms[NZ_NORM_ONE] += cabs(value);
        norms[NZ_NORM_MAX] = fmax(norms[NZ_NORM_MAX], cabs(value));
    }
    norms[NZ_NORM_TWO] = sqrt(norms[NZ_NORM_TWO]);
    nz_scalar got;
    assert_ok(ctx, nz_dense_dot(ctx, x->view, y->view, &got));
    assert_true(number(got) == dot);
    assert_ok(ctx, nz_dense_dot(ctx, y->view, x->view, &got));
    assert_true(number(got) == conj(dot));
    for (nz_norm kind = 0; kind <= NZ_NORM_MAX; kind++) {
        assert_ok(ctx, nz_dense_norm(ctx, x->view, kind, &norm));
        assert_true(fabs(norm - norms[kind]) <= 1e-12 * norms[kind]);
    }
}

static void sums_and_reductions_match(void **state)
{
    (void)state;
    for (int round = 0; round < test_samples(150, 200); round++) {
        nz_type type = random_type(&seed, false);
        int64_t rows = random_size(&seed, round % 20 ? 70 : 20000), batch = one_in(3) ? 3 : 1;
        int64_t cols = random_size(&seed, round % 20 ? 70 : 8);
        test_dense x = random_dense(ctx, &seed, type, rows, cols, batch);
        test_dense y = random_dense(ctx, &seed, type, rows, cols, one_in(2) ? batch : 1);
        test_dense z = random_dense(ctx, &seed, type, rows, cols, batch);
        nz_scalar alpha = random_coefficient(&seed, type), beta = random_coefficient(&seed, type);
        nz_dense out = one_in(2) ? z.view : x.view;
        check_reductions(&x, &y);
        assert_ok(ctx, nz_dense_add(ctx, alpha, x.view, beta, y.view, out));
        reference sum = reference_product(alpha, &x.twin, NULL, beta, &y.twin);
        assert_ok(ctx, nz_dense_scale(ctx, beta, out));
        assert_holds(out, reference_product(beta, &sum, NULL, nz_real(0), NULL));
        assert_ok(ctx, nz_dense_fill(ctx, alpha, out));
        for (int64_t k = 0; k < size_of(&sum); k++)
            sum.values[k] = number(alpha);
        assert_holds(out, sum);
        test_dense_free(&x);
        test_dense_free(&y);
        test_dense_free(&z);
    }
}

/* Unary functions follow the binary ones. */
static double complex function_of(int f, double complex x, double complex y)
{
    const double complex values[] = {x * y,
                                     x / y,
                                     fmin(creal(x), creal(y)),
                                     fmax(creal(x), creal(y)),
                                     cabs(x),
                                     x == 0 ? 1 : x / cabs(x),
                                     sqrt(creal(x))};
    return values[f];
}

static void functions_match(void **state)
{
    (void)state;
    enum { BINARY = NZ_MAXIMUM + 1, ALL = BINARY + NZ_SQRT + 1 };
    for (int round = 0; round < 30 * ALL; round++) {
        int f = round % ALL;
        nz_type type = random_type(&seed, false);
        int64_t rows = random_size(&seed, round % 20 ? 40 : 9000), batch = one_in(3) ? 2 : 1;
        int64_t cols = random_size(&seed, 9);
        test_dense x = random_dense(ctx, &seed, type, rows, cols, batch);
        test_dense y =
            random_dense(ctx, &seed, type, one_in(3) ? 1 : rows, one_in(3) ? 1 : cols, 1);
        test_dense z = random_dense(ctx, &seed, type, rows, cols, batch);
        for (int64_t k = 0; k < size_of(&y.twin); k++)
            y.twin.values[k] += y.twin.values[k] == 0;
        for (int64_t k = 0; f == BINARY + NZ_SQRT && k < size_of(&x.twin); k++)
            x.twin.values[k] = fabs(creal(x.twin.values[k]));
        test_dense_update(ctx, &x);
        test_dense_update(ctx, &y);
        nz_dense out = one_in(2) ? z.view : x.view;
        nz_status status =
            f < BINARY ? nz_dense_combine(ctx, f, x.view, nz_broadcast(y.view, rows, cols), out)
                       : nz_dense_map(ctx, f - BINARY, x.view, out);
        bool real_only = f == NZ_MINIMUM || f == NZ_MAXIMUM || f == BINARY + NZ_SQRT;
        assert_status(ctx, real_only && nz_is_complex(type) ? NZ_ERR_TYPE : NZ_OK, status);
        reference wanted = reference_op(out.data == z.view.data ? &z.twin : &x.twin, NZ_OP_NONE);
        for (int64_t k = 0; status == NZ_OK && k < size_of(&wanted); k++) {
            int64_t other =
                reference_at(&y.twin, 0, k / cols % rows % y.twin.rows, k % y.twin.cols);
            wanted.values[k] = function_of(f, x.twin.values[k], y.twin.values[other]);
        }
        assert_holds(out, wanted);
        test_dense_free(&x);
        test_dense_free(&y);
        test_dense_free(&z);
    }
}

static void functions_keep_their_range_and_nan(void **state)
{
    (void)state;
    for (int exponent = -1060; exponent <= 1020; exponent += 208) {
        double complex x = CMPLX(ldexp(3, exponent), ldexp(-4, exponent)), z[3];
        nz_dense in = nz_vector(NZ_CPU, NZ_COMPLEX128, 1, &x),
                 out = nz_row_major(NZ_CPU, in.type, 1, 3, z);
        assert_ok(ctx, nz_dense_map(ctx, NZ_ABS, in, nz_column(out, 0)));
        assert_ok(ctx, nz_dense_map(ctx, NZ_SIGN, in, nz_column(out, 1)));
        assert_ok(ctx, nz_dense_combine(ctx, NZ_QUOTIENT, in, in, nz_column(out, 2)));
        assert_true(z[0] == ldexp(5, exponent) && cabs(z[1] - CMPLX(0.6, -0.8)) < 1e-15);
        assert_true(cabs(z[2] - 1) < 1e-15);
    }
    for (nz_binary f = NZ_MINIMUM; f <= NZ_MAXIMUM; f++) {
        double x[] = {NAN, 1}, y[] = {1, NAN};
        assert_ok(ctx, nz_dense_combine(ctx, f, HOST(2, 1, x), HOST(2, 1, y), HOST(2, 1, x)));
        assert_true(isnan(x[0]) && isnan(x[1]));
    }
}

static void extremes_are_the_first_of_their_kind(void **state)
{
    (void)state;
    double value;
    int64_t row;
    for (int round = 0; round < 90; round++) {
        nz_extreme kind = round % 3;
        nz_type type = kind == NZ_LARGEST_MODULUS ? random_type(&seed, false) : (nz_type)one_in(2);
        int64_t rows = 1 + random_size(&seed, round % 10 ? 300 : 30000), wanted = 0;
        test_dense x = random_dense(ctx, &seed, type, rows, 1, 1);
        double sign = kind == NZ_SMALLEST ? -1 : 1, best = -INFINITY;
        for (int64_t i = 0; i < rows; i++) { /* the zeros that pad a tile would win */
            x.twin.values[i] = (creal(x.twin.values[i]) - 8 * sign) * (nz_is_complex(type) ? I : 1);
            double key = kind == NZ_LARGEST_MODULUS ? cabs(x.twin.values[i])
                                                    : sign * creal(x.twin.values[i]);
            wanted = key > best ? i : wanted;
            best = fmax(best, key);
        }
        test_dense_update(ctx, &x);
        assert_ok(ctx, nz_dense_extreme(ctx, x.view, kind, &value, &row));
        assert_true(value == sign * best && row == wanted);
        test_dense_free(&x);
    }
    nz_dense odd = HOST(4, 1, ((double[]){-INFINITY, INFINITY, NAN, NAN}));
    assert_ok(ctx, nz_dense_extreme(ctx, odd, NZ_SMALLEST, &value, &row));
    assert_true(isnan(value) && row == 2);
    assert_ok(ctx, nz_dense_extreme(ctx, nz_row_range(odd, 0, 1), NZ_LARGEST, NULL, &row));
    assert_int_equal(row, 0);
    assert_status(ctx, NZ_ERR_SHAPE,
                  nz_dense_extreme(ctx, nz_row_range(odd, 0, 0), 0, &value, NULL));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_extreme(ctx, nz_transposed(odd), 0, &value, NULL));
}

static test_dense random_factor(nz_type type, nz_op op, int64_t rows, int64_t cols, int64_t batch)
{
    return random_dense(ctx, &seed, type, op ? cols : rows, op ? rows : cols,
                        one_in(2) ? batch : 1);
}

static void check_product(int64_t m, int64_t n, int64_t k, int64_t batch)
{
    nz_type type = random_type(&seed, false);
    nz_op op_a = (nz_op)random_below(&seed, 3), op_b = (nz_op)random_below(&seed, 3);
    test_dense a = random_factor(type, op_a, m, k, batch),
               b = random_factor(type, op_b, k, n, batch);
    test_dense c = random_dense(ctx, &seed, type, m, n, batch);
    nz_scalar alpha = random_coefficient(&seed, type), beta = random_coefficient(&seed, type);
    if (number(beta) == 0)
        assert_ok(ctx, nz_dense_fill(ctx, nz_real(NAN), c.view));
    assert_ok(ctx, nz_dense_multiply(ctx, alpha, op_a, a.view, op_b, b.view, beta, c.view));
    reference left = reference_op(&a.twin, op_a), right = reference_op(&b.twin, op_b);
    assert_holds(c.view, reference_product(alpha, &left, &right, beta, &c.twin));
    reference_free(&left);
    reference_free(&right);
    test_dense_free(&a);
    test_dense_free(&b);
    test_dense_free(&c);
}

static void products_match(void **state)
{
    (void)state;
    static const int64_t shapes[][3] = {{3000, 1, 9}, {2, 1100, 40},  {5, 3, 9000},   {9, 7, 9000},
                                        {40, 1, 700}, {140, 11, 300}, {260, 250, 130}};
    for (int round = 0; round < test_samples(150, 200); round++)
        check_product(random_size(&seed, 40), random_size(&seed, 20), random_size(&seed, 50),
                      one_in(3) ? 2 : 1);
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++)
        for (int round = 0; round < test_samples(6, 8); round++)
            check_product(shapes[k][0], shapes[k][1], shapes[k][2], one_in(4) ? 2 : 1);
}

static void results_ignore_the_number_of_threads(void **state)
{
    (void)state;
    enum { ROWS = 40000, COLS = 5 };
    static float numbers[ROWS * COLS];
    for (int k = 0; k < ROWS * COLS; k++)
        numbers[k] = sinf((float)k);
    nz_dense x = nz_column_major(NZ_CPU, NZ_FLOAT32, ROWS, COLS, numbers);
    float gram[2][COLS * COLS];
    double norm[2];
    nz_context *alone = test_context(&(nz_context_options){.threads = 1});
    for (int k = 0; k < 2; k++) {
        nz_context *used = k ? alone : ctx;
        assert_ok(used,
                  nz_dense_multiply(used, nz_real(1), NZ_OP_ADJOINT, x, NZ_OP_NONE, x, nz_real(0),
                                    nz_row_major(NZ_CPU, x.type, COLS, COLS, gram[k])));
        assert_ok(used, nz_dense_norm(used, x, NZ_NORM_TWO, &norm[k]));
    }
    assert_memory_equal(gram[0], gram[1], sizeof gram[0]);
    assert_true(norm[0] == norm[1]);
    test_context_close(alone);
}

static void norms_keep_their_range_and_nan(void **state)
{
    (void)state;
    double norm;
    for (int exponent = -1070; exponent <= 1020; exponent += 190) {
        double x[] = {ldexp(3, exponent), ldexp(-4, exponent)};
        assert_ok(ctx, nz_dense_norm(ctx, HOST(2, 1, x), NZ_NORM_TWO, &norm));
        assert_true(norm == ldexp(5, exponent));
    }
    for (nz_norm kind = 0; kind <= NZ_NORM_MAX; kind++) {
        assert_ok(ctx, nz_dense_norm(ctx, HOST(3, 1, ((double[]){1, NAN, INFINITY})), kind, &norm));
        assert_true(isnan(norm));
        assert_ok(ctx, nz_dense_norm(ctx, HOST(2, 1, ((double[]){1, -INFINITY})), kind, &norm));
        assert_true(norm == INFINITY);
    }
}

static void long_vectors_keep_their_range_and_nan(void **state)
{
    (void)state;
    enum { ROWS = 75 };
    double value;
    int64_t row;
    for (int exponent = -1070, at = 0; exponent <= 1020; exponent += 190, at += 6) {
        double x[2 * ROWS] = {0};
        x[2 * at] = ldexp(3, exponent);
        x[2 * at + 1] = ldexp(-4, exponent);
        nz_dense pairs = nz_vector(NZ_CPU, NZ_COMPLEX128, ROWS, x);
        for (nz_norm kind = 0; kind <= NZ_NORM_MAX; kind++) {
            assert_ok(ctx, nz_dense_norm(ctx, pairs, kind, &value));
            assert_true(value == ldexp(5, exponent));
        }
        x[2 * at] = NAN;
        assert_ok(ctx, nz_dense_extreme(ctx, pairs, NZ_LARGEST_MODULUS, &value, &row));
        assert_true(isnan(value) && row == at);
        assert_ok(ctx,
                  nz_dense_extreme(ctx, HOST(2 * (int64_t)ROWS, 1, x), NZ_SMALLEST, &value, &row));
        assert_true(isnan(value) && row == 2 * (int64_t)at);
    }
}

static void parts_are_views_and_may_overlap(void **state)
{
    (void)state;
    nz_scalar one = nz_real(1), zero = nz_real(0), value;
    nz_dense a = on_device(2, 2, (double[]){1, 2, 3, 4});
    assert_ok(ctx, nz_dense_add(ctx, one, a, nz_real(10), nz_transposed(a), a));
    assert_numbers(a, (double[]){11, 32, 23, 44});
    assert_ok(ctx, nz_dense_fill(ctx, one, nz_diagonal_of(a)));
    assert_ok(ctx, nz_dense_set(ctx, a, 1, 0, nz_real(2)));
    assert_ok(ctx, nz_dense_multiply(ctx, one, NZ_OP_NONE, a, NZ_OP_NONE, a, zero, a));
    assert_ok(ctx, nz_dense_resize(ctx, &a, 3));
    assert_numbers(a, (double[]){65, 64, 0, 4, 65, 0});
    assert_ok(ctx, nz_dense_copy(ctx, nz_column_range(a, 0, 2), nz_column_range(a, 1, 2)));
    assert_ok(ctx, nz_dense_get(ctx, a, 0, 2, &value));
    assert_true(number(value) == 64);
    assert_ok(ctx, nz_dense_resize(ctx, &a, 1));
    assert_numbers(a, (double[]){65, 4});
    nz_dense_destroy(&a);
}

static void halves_round_once(void **state)
{
    (void)state;
    const double numbers[] = {1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-40, 65520, 0x1.8p-24, -0x1p-26};
    nz_dense half;
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT16, 5, 1, &half));
    assert_ok(ctx, nz_dense_copy(ctx, HOST(5, 1, numbers), half));
    assert_numbers(half, (double[]){1, 1 + 0x1p-10, INFINITY, 0x1p-23, -0.0});
    assert_status(ctx, NZ_ERR_TYPE, nz_dense_scale(ctx, nz_real(2), half));
    nz_dense_destroy(&half);
}

static nz_index_set *set_of(int64_t count, const int32_t *indices)
{
    nz_index_set *set = NULL;
    assert_ok(ctx, nz_index_set_create(ctx, NZ_CPU, NZ_INT32, count, indices, &set));
    return set;
}

static void copies_of_rows_match(void **state)
{
    (void)state;
    for (int round = 0; round < test_samples(75, 100); round++) {
        enum { MOST = 83 }; /* a prime, so that multiples do not repeat */
        nz_type type = random_type(&seed, true);
        bool gathers = one_in(2), scatters = one_in(2);
        int64_t count = random_size(&seed, MOST), cols = random_size(&seed, 4),
                batch = 1 + one_in(3);
        int32_t from[MOST] = {0}, to[MOST] = {0};
        for (int32_t k = 0; k < count; k++) {
            from[k] = gathers ? (int32_t)random_below(&seed, MOST) : k;
            to[k] = scatters ? k * (1 + round % (MOST - 1)) % MOST : k;
        }
        test_dense in = random_dense(ctx, &seed, type, gathers ? MOST : count, cols, batch);
        test_dense out = random_dense(ctx, &seed, type, scatters ? MOST : count, cols, batch);
        nz_index_set *sets[] = {gathers ? set_of(count, from) : NULL,
                                scatters ? set_of(count, to) : NULL};
        assert_ok(ctx, nz_dense_copy_rows(ctx, in.view, sets[0], out.view, sets[1]));
        reference wanted = reference_op(&out.twin, NZ_OP_NONE);
        for (int64_t k = 0; k < count * cols * batch; k++)
            wanted
                .values[reference_at(&wanted, k / count / cols, to[k % count], k / count % cols)] =
                in.twin.values[reference_at(&in.twin, k / count / cols, from[k % count],
                                            k / count % cols)];
        assert_holds(out.view, wanted);
        nz_index_set_destroy(sets[0]);
        nz_index_set_destroy(sets[1]);
        test_dense_free(&in);
        test_dense_free(&out);
    }
}

static void diagonals_match(void **state)
{
    (void)state;
    for (int round = 0; round < 60; round++) {
        sparse_recipe recipe = {random_type(&seed, true),
                                random_size(&seed, 20),
                                random_size(&seed, 20),
                                0.5,
                                1 + round % 3,
                                .own_patterns = round % 3 == 2};
        test_sparse a = random_sparse(ctx, &seed, recipe);
        int64_t n = NZ_MIN(recipe.rows, recipe.cols);
        test_dense diagonal = random_dense(ctx, &seed, recipe.type, n, 1, recipe.batch);
        assert_ok(ctx, nz_sparse_diagonal(ctx, a.matrix, diagonal.view));
        reference wanted = reference_create(n, 1, recipe.batch);
        for (int64_t k = 0; k < n * recipe.batch; k++)
            wanted.values[k] = a.twin.values[reference_at(&a.twin, k / n, k % n, k % n)];
        assert_holds(diagonal.view, wanted);
        test_dense_free(&diagonal);
        test_sparse_free(&a);
    }
}

/* The reordered copy that a matrix keeps of its own values must follow them. */
static void set_entries_reach_later_calls(void **state)
{
    (void)state;
    nz_indices in = {NZ_COO, 2, 2, 2, (int32_t[]){1, 0}, (int32_t[]){1, 0}, .base = 0};
    nz_sparse *a = NULL;
    nz_index_set *to = set_of(1, (int32_t[]){1});
    double diagonal[2] = {0};
    assert_ok(ctx, nz_sparse_create(ctx, &in, HOST(2, 1, ((double[]){5, 6})), &a));
    assert_ok(ctx, nz_sparse_diagonal(ctx, a, HOST(2, 1, diagonal)));
    assert_ok(ctx, nz_sparse_set_entries(ctx, a, to, HOST(1, 1, (double[]){7}), NULL));
    assert_status(ctx, NZ_ERR_INVALID,
                  nz_dense_scale(ctx, nz_real(2), nz_row_range(nz_sparse_values(a), 0, 1)));
    assert_ok(ctx, nz_sparse_diagonal(ctx, a, HOST(2, 1, diagonal)));
    assert_true(diagonal[0] == 7 && diagonal[1] == 5);
    assert_status(ctx, NZ_ERR_PATTERN, nz_sparse_set_full(ctx, a, HOST(2, 2, (double[4]){0})));
    nz_index_set_destroy(to);
    nz_sparse_destroy(a);
}

static void dense_systems_go_through_the_solver(void **state)
{
    (void)state;
    for (nz_type type = NZ_FLOAT64; type <= NZ_COMPLEX128; type += 2) {
        nz_sparse *a = NULL;
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
        for (int round = 0; round < 2; round++) {
            test_dense dense = random_dense(ctx, &seed, type, 40, 40, 1);
            test_dense b = random_dense(ctx, &seed, type, 40, 2, 1);
            assert_ok(ctx, a ? nz_sparse_set_full(ctx, a, dense.view)
                             : nz_sparse_create_full(ctx, dense.view, &a));
            assert_ok(ctx, nz_factor(ctx, solver, a));
            assert_ok(ctx, nz_solve(ctx, solver, b.view, b.view));
            reference x = read_dense(ctx, b.view);
            reference product = reference_product(nz_real(1), &dense.twin, &x, nz_real(0), NULL);
            for (int64_t k = 0; k < size_of(&product); k++)
                assert_true(cabs(product.values[k] - b.twin.values[k]) < 1e-10);
            reference_free(&x);
            reference_free(&product);
            test_dense_free(&dense);
            test_dense_free(&b);
        }
        nz_solver_destroy(solver);
        nz_sparse_destroy(a);
    }
}

static void wrong_shapes_and_indices_are_refused(void **state)
{
    (void)state;
    nz_scalar one = nz_real(1), value;
    const double numbers[] = {1, 2, 3, 4, 5, 6};
    nz_dense a = on_device(2, 3, numbers), broadcast = nz_batch(a, 2, 0);
    nz_dense single = nz_row_major(NZ_CPU, NZ_FLOAT32, 2, 3, numbers), part = nz_column(a, 0);
    nz_index_set *far = set_of(2, (int32_t[]){0, 2}), *twice = set_of(2, (int32_t[]){1, 1});
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_add(ctx, one, a, one, nz_transposed(a), a));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_add(ctx, one, a, one, broadcast, a));
    assert_status(ctx, NZ_ERR_INVALID, nz_dense_fill(ctx, one, broadcast));
    assert_status(ctx, NZ_ERR_TYPE, nz_dense_add(ctx, one, a, one, single, a));
    assert_status(ctx, NZ_ERR_TYPE, nz_dense_scale(ctx, nz_complex(0, 1), a));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_multiply(ctx, one, 0, a, 0, a, one, a));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_set(ctx, a, 2, 0, one));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_get(ctx, a, 0, -1, &value));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_fill(ctx, one, nz_diagonal_of(nz_column(a, 3))));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_fill(ctx, one, nz_member(a, 1)));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_map(ctx, NZ_ABS, nz_broadcast(a, 4, 3), a));
    assert_status(ctx, NZ_ERR_INVALID, nz_dense_map(ctx, NZ_ABS, a, nz_broadcast(part, 2, 3)));
    assert_status(ctx, NZ_ERR_INVALID, nz_dense_combine(ctx, (nz_binary)4, a, a, a));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_resize(ctx, &a, -1));
    assert_status(ctx, NZ_ERR_INVALID, nz_dense_resize(ctx, &part, 2));
    assert_status(ctx, NZ_ERR_SHAPE, nz_dense_copy_rows(ctx, a, far, a, NULL));
    assert_status(ctx, NZ_ERR_INVALID, nz_dense_copy_rows(ctx, a, NULL, a, twice));
    assert_status(ctx, NZ_ERR_INVALID,
                  nz_index_set_create(ctx, NZ_CPU, NZ_INT64, 2, (int64_t[]){0, -1}, &far));
    assert_numbers(a, numbers);
    nz_index_set_destroy(far);
    nz_index_set_destroy(twice);
    nz_dense_destroy(&a);
}

static nz_status split_a_diagonal(nz_context *failing, void *unused)
{
    (void)unused;
    nz_status status;
    nz_dense a = {0};
    nz_sparse *full = NULL;
    nz_index_set *sets[3] = {NULL, NULL, NULL};
    const double numbers[] = {0, 1, 0, 0, 2, 0, 0, 0, 0};
    int64_t rows[3];
    TRY(nz_dense_create(failing, test_device(), NZ_FLOAT64, 3, 3, &a));
    TRY(nz_dense_multiply(failing, nz_real(1), NZ_OP_NONE, HOST(3, 3, numbers), NZ_OP_NONE,
                          HOST(3, 3, numbers), nz_real(0), a));
    TRY(nz_sparse_create_full(failing, a, &full));
    TRY(nz_dense_resize(failing, &a, 1));
    TRY(nz_sparse_diagonal(failing, full, a));
    TRY(nz_index_set_create(failing, NZ_CPU, NZ_INT32, 3, (int32_t[]){1, 0, 2}, &sets[2]));
    TRY(nz_dense_copy_rows(failing, a, NULL, a, sets[2]));
    TRY(nz_index_set_split(failing, a, &sets[0], &sets[1]));
    assert_int_equal(nz_index_set_size(sets[0]), 2);
    TRY(nz_index_set_read(failing, sets[0], rows));
    TRY(nz_index_set_read(failing, sets[1], rows + 2));
    assert_memory_equal(rows, ((int64_t[]){1, 2, 0}), sizeof rows);
done:
    for (int k = 0; k < 3; k++)
        nz_index_set_destroy(sets[k]);
    nz_sparse_destroy(full);
    nz_dense_destroy(&a);
    return status;
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    fail_each_allocation(split_a_diagonal, NULL);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_context, close_context)
    const struct CMUnitTest tests[] = {
        TEST(sums_and_reductions_match),
        TEST(functions_match),
        TEST(functions_keep_their_range_and_nan),
        TEST(extremes_are_the_first_of_their_kind),
        TEST(products_match),
        TEST(results_ignore_the_number_of_threads),
        TEST(norms_keep_their_range_and_nan),
        TEST(long_vectors_keep_their_range_and_nan),
        TEST(parts_are_views_and_may_overlap),
        TEST(halves_round_once),
        TEST(copies_of_rows_match),
        TEST(diagonals_match),
        TEST(set_entries_reach_later_calls),
        TEST(dense_systems_go_through_the_solver),
        TEST(wrong_shapes_and_indices_are_refused),
        TEST(every_allocation_may_fail),
    };
    return RUN_TESTS(tests);
}
