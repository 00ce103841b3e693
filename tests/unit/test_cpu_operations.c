/* The ways that the CPU's plans find for products and triangular solves. Each case checks that its
 * way was chosen. */
#include "core/algebra_ops.h"
#include "core/scalar.h"
#include "cpu/products/kernels.h"
#include "cpu/triangular/schedule.h"
#include "support/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const nz_scalar ZERO = {0, 0}, ONE = {1, 0};

/* The back end, with its jobs' plans noted. */
static struct {
    nz_backend backend;
    nz_product_ops products;
    nz_triangular_ops triangular;
    nz_algebra_ops sparse_product;
    const nz_backend *real;
    nz_isa isa;
    const void *plan;
} spy;

static nz_status spy_on_product(nz_context *ctx, const nz_product_job *job)
{
    spy.plan = job->plan;
    return nz_cpu_multiply(ctx, job, spy.isa);
}

static nz_status spy_on_solve(nz_context *ctx, const nz_triangular_job *job, const void *plan)
{
    return spy.real->triangular->solve(ctx, job, spy.plan = plan);
}

static nz_status spy_on_square(nz_context *ctx, const nz_terms *terms, const void *plan,
                               const nz_sparse_view *c)
{
    return spy.real->sparse_product->compute(ctx, terms, spy.plan = plan, c);
}

static nz_context *watched_context(int threads)
{
    nz_context *ctx = test_context(&(nz_context_options){.threads = threads});
    spy.backend = *(spy.real = ctx->backend);
    spy.products = *spy.real->products, spy.products.multiply = spy_on_product;
    spy.triangular = *spy.real->triangular, spy.triangular.solve = spy_on_solve;
    spy.sparse_product = *spy.real->sparse_product, spy.sparse_product.compute = spy_on_square;
    spy.backend.products = &spy.products;
    spy.backend.triangular = &spy.triangular;
    spy.backend.sparse_product = &spy.sparse_product;
    spy.isa = nz_widest_isa();
    ctx->backend = &spy.backend;
    return ctx;
}

/* Each row of `a` becomes `copies` rows. Frees `a`. */
static plain_rows with_twins(plain_rows a, int copies)
{
    plain_rows twins = rows_create(a.rows * copies, a.cols, a.start[a.rows] * copies);
    for (int64_t i = 0, p = 0; i < twins.rows; twins.start[++i] = p)
        for (int64_t q = a.start[i / copies]; q < a.start[i / copies + 1]; q++)
            twins.col[p++] = a.col[q];
    rows_free(&a);
    return twins;
}

/* The entries of `a` are cells of this shape. */
static nz_sparse *matrix_of(nz_context *ctx, const plain_rows *a, nz_blocks blocks, nz_type type,
                            const double *values)
{
    const int64_t entries = a->start[a->rows], scalars = entries * blocks.rows * blocks.cols;
    const nz_indices indices = {NZ_BSR,
                                a->rows * blocks.rows,
                                a->cols * blocks.cols,
                                entries,
                                a->start,
                                a->col,
                                .index_type = NZ_INT64,
                                .blocks = blocks,
                                .ownership = NZ_COPY};
    nz_dense typed;
    nz_sparse *matrix = NULL;
    assert_ok(ctx, nz_dense_create(ctx, NZ_CPU, type, scalars, 1, &typed));
    assert_ok(ctx, nz_dense_copy(ctx, nz_vector(NZ_CPU, NZ_FLOAT64, scalars, values), typed));
    assert_ok(ctx, nz_sparse_create(ctx, &indices, typed, &matrix));
    nz_dense_destroy(&typed);
    return matrix;
}

/* Whole numbers from -1 to 1, whose sums are exact in any order. */
static double *random_signs(uint64_t *seed, int64_t count)
{
    double *signs = malloc(count * sizeof *signs);
    for (int64_t k = 0; k < count; k++)
        signs[k] = (double)random_below(seed, 3) - 1;
    return signs;
}

static nz_dense typed_copy(nz_context *ctx, nz_type type, int64_t rows, int64_t cols,
                           const double *values)
{
    nz_dense copy = nz_row_major(NZ_CPU, type, rows, cols, NULL);
    copy.data = malloc(rows * cols * nz_type_size(type));
    assert_ok(ctx, nz_dense_copy(ctx, nz_row_major(NZ_CPU, NZ_FLOAT64, rows, cols, values), copy));
    return copy;
}

static void check_product(nz_context *ctx, uint64_t *seed, const plain_rows *a, nz_type type,
                          int64_t width, bool (*is_as_planned)(const nz_bundle_plan *plan))
{
    const double alpha = 1 + (double)random_below(seed, 2), beta = 1 - alpha;
    double *values = random_signs(seed, a->start[a->rows]),
           *b = random_signs(seed, a->cols * width);
    double *c = random_signs(seed, a->rows * width);
    nz_sparse *matrix = matrix_of(ctx, a, (nz_blocks){1, 1, false}, type, values);
    nz_dense right = typed_copy(ctx, type, a->cols, width, b),
             got = typed_copy(ctx, type, a->rows, width, c);
    assert_ok(ctx, nz_multiply(ctx, &(nz_product_options){.plan = true}, nz_real(alpha), matrix,
                               right, nz_real(beta), got));
    assert_true(spy.plan && is_as_planned(spy.plan));

    double _Complex *wide = malloc(a->rows * width * sizeof *wide);
    assert_ok(ctx,
              nz_dense_copy(ctx, got, nz_row_major(NZ_CPU, NZ_COMPLEX128, a->rows, width, wide)));
    for (int64_t k = 0; k < a->rows * width; k++) {
        double wanted = beta * c[k];
        for (int64_t i = k / width, p = a->start[i]; p < a->start[i + 1]; p++)
            wanted += alpha * values[p] * b[a->col[p] * width + k % width];
        assert_true(wide[k] == wanted);
    }
    nz_sparse_destroy(matrix);
    free(right.data), free(got.data);
    free(values), free(b), free(c), free(wide);
}

static bool has_kind(const nz_bundle_plan *plan, nz_bundle_kind kind)
{
    const nz_bundle *bundle = plan->bundles;
    while (bundle < plan->bundles + plan->count && bundle->kind != kind)
        bundle++;
    return bundle < plan->bundles + plan->count;
}

static bool has_twins(const nz_bundle_plan *plan)
{
    return has_kind(plan, NZ_TWIN_ROWS);
}

static bool has_shifts(const nz_bundle_plan *plan)
{
    return has_kind(plan, NZ_SHIFTED_ROWS);
}

static bool has_runs(const nz_bundle_plan *plan)
{
    return has_kind(plan, NZ_PLAIN_ROWS);
}

static void bundles_give_exact_products(void **state)
{
    (void)state;
    static const int widths[] = {1, 1, 1, 3, 8, 37, 83};
    nz_context *ctx = watched_context(3);
    for (uint64_t round = 0, seed = 1; round < (test_is_brief() ? 36 : 216); round++) {
        const nz_type type = (nz_type)(round / 3 % 6);
        const int width = widths[random_below(&seed, 7)], copies = 2 + (int)random_below(&seed, 5);
        spy.isa = (nz_isa)(round / 18 % (nz_widest_isa() + 1));
        plain_rows a =
            round % 3 == 0
                ? lattice(round % 2 ? 300 : 18 + (int)random_below(&seed, 30), 4, round % 2 ? 1 : 5)
            : round % 3 == 1
                ? with_twins(round % 2 ? lattice(7, 6, 5) : uneven_rows(&seed, 150, 400, 0, 20),
                             copies)
                : uneven_rows(&seed, width == 3 ? 17000 : 900, 900, 0, 7);
        check_product(ctx, &seed, &a, type, width,
                      round % 3 == 0   ? has_shifts
                      : round % 3 == 1 ? has_twins
                                       : has_runs);
        rows_free(&a);
    }
    test_context_close(ctx);
}

/* Their entries are asked for ahead. */
static void large_bundles_give_exact_products(void **state)
{
    (void)state;
    uint64_t seed = 2;
    nz_context *ctx = watched_context(3);
    plain_rows grid = lattice(50, 45, 40), graph = uneven_rows(&seed, 80000, 80000, 300, 15);
    check_product(ctx, &seed, &grid, NZ_FLOAT32, 1, has_shifts);
    check_product(ctx, &seed, &graph, NZ_FLOAT64, 1, has_runs);
    rows_free(&grid);
    rows_free(&graph);
    test_context_close(ctx);
}

typedef struct {
    plain_rows cells;
    nz_blocks blocks;
    bool tasks, relayed, script; /* what three threads should get */
} triangle_case;

typedef struct {
    int64_t row, col;
} position;

static position position_of(const triangle_case *t, int64_t i, int64_t place)
{
    const int64_t size = nz_block_size(t->blocks), within = place % size;
    const int64_t down = t->blocks.column_major ? within % t->blocks.rows : within / t->blocks.cols;
    const int64_t across =
        t->blocks.column_major ? within / t->blocks.rows : within % t->blocks.cols;
    return (position){i * t->blocks.rows + down,
                      t->cells.col[place / size] * t->blocks.cols + across};
}

static double *solve_with(int threads, const triangle_case *t, const double *values,
                          const nz_triangular_options *options, nz_dense b)
{
    nz_context *ctx = watched_context(threads);
    nz_sparse *a = matrix_of(ctx, &t->cells, t->blocks, NZ_FLOAT64, values);
    nz_dense x = b;
    x.data = malloc(b.rows * b.cols * sizeof(double));
    assert_ok(ctx, nz_triangular_solve(ctx, options, ONE, a, b, x));
    const nz_row_schedule *plan = spy.plan;
    assert_int_equal(plan->tasks != NULL, threads > 1 && t->tasks);
    assert_int_equal(plan->relayed, threads > 1 && t->relayed);
    assert_int_equal(plan->script != NULL, t->script);
    nz_sparse_destroy(a);
    test_context_close(ctx);
    return x.data;
}

static void check_triangle(uint64_t *seed, const triangle_case *t, nz_triangular_options options,
                           int64_t width)
{
    const int64_t size = nz_block_size(t->blocks), n = t->cells.rows * t->blocks.rows,
                  *start = t->cells.start;
    double *values = malloc(start[t->cells.rows] * size * sizeof *values),
           *b = random_signs(seed, n * width);
    for (int64_t i = 0; i < t->cells.rows; i++)
        for (int64_t p = start[i] * size; p < start[i + 1] * size; p++) {
            const position at = position_of(t, i, p);
            values[p] = at.row == at.col ? random_uniform(seed, 1, 2)
                                         : random_uniform(seed, -1, 1) /
                                               (double)((start[i + 1] - start[i]) * t->blocks.cols);
        }
    const nz_dense right = nz_row_major(NZ_CPU, NZ_FLOAT64, n, width, b);
    double *x = solve_with(1, t, values, &options, right),
           *again = solve_with(3, t, values, &options, right);
    assert_memory_equal(x, again, n * width * sizeof *x);
    for (int64_t i = 0; i < t->cells.rows; i++)
        for (int64_t p = start[i] * size; p < start[i + 1] * size; p++) {
            const position at = position_of(t, i, p);
            if (at.row == at.col ? !options.unit_diagonal
                                 : (at.col < at.row) == (options.triangle == NZ_LOWER))
                for (int64_t k = 0; k < width; k++)
                    b[at.row * width + k] -= values[p] * x[at.col * width + k];
        }
    for (int64_t k = 0; k < n * width; k++)
        assert_true(fabs(b[k] - (options.unit_diagonal ? x[k] : 0)) < 1e-13);
    free(values), free(b), free(x), free(again);
}

/* Keeps the diagonal, and that share of the other entries. */
static plain_rows thinned(uint64_t *seed, plain_rows a, double share)
{
    for (int64_t i = 0, p = 0, kept = 0; i < a.rows; a.start[++i] = kept)
        for (; p < a.start[i + 1]; p++)
            if (a.col[p] == i || random_uniform(seed, 0, 1) < share)
                a.col[kept++] = a.col[p];
    return a;
}

/* The diagonal, and about `mean` entries that keep a `distance` from it. Every 200th row has fifty
 * times as many, anywhere. */
static plain_rows scattered(uint64_t *seed, int64_t n, int64_t mean, int64_t distance)
{
    plain_rows a = rows_create(n, n, 4 * n * mean);
    for (int64_t i = 0, p = 0; i < n; a.start[++i] = p) {
        const int64_t gap = NZ_MAX(2 * n / mean / (i % 200 ? 1 : 50), 1),
                      away = i % 200 ? distance : 0;
        for (int64_t j = random_below(seed, gap); j < i - away; j += 1 + random_below(seed, gap))
            a.col[p++] = j;
        a.col[p++] = i;
        for (int64_t j = i + away; (j += 1 + random_below(seed, gap)) < n;)
            a.col[p++] = j;
    }
    return a;
}

/* Cells of 2 by 1 that cover the lattice's square ones. */
static plain_rows with_halved_cells(plain_rows a)
{
    plain_rows halved = rows_create(a.rows, 2 * a.cols, 2 * a.start[a.rows]);
    for (int64_t i = 0, p = 0; i < a.rows; halved.start[++i] = p)
        for (; p < 2 * a.start[i + 1]; p++)
            halved.col[p] = 2 * a.col[p / 2] + p % 2;
    rows_free(&a);
    return halved;
}

static void schedules_give_the_same_solutions(void **state)
{
    (void)state;
    const nz_blocks scalars = {1, 1, false};
    uint64_t seed = 3;
    triangle_case cases[] = {
        {lattice(20, 40, 30), scalars, .tasks = true},
        {thinned(&seed, lattice(30, 50, 40), 0.3), scalars, .tasks = true, .script = true},
        {scattered(&seed, 80000, 12, 20000), scalars, .tasks = true, .relayed = true,
         .script = true},
        {scattered(&seed, 2000, 500, 0), scalars, .tasks = true, .relayed = true},
        {lattice(10, 32, 28), {2, 2, true}, .tasks = true},
        {lattice(6, 24, 20), {3, 3, false}, .tasks = true},
        {with_halved_cells(lattice(10, 32, 28)), {2, 1, false}, .tasks = true},
    };
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        for (int upper = 0; upper < 2; upper++)
            check_triangle(&seed, &cases[k],
                           (nz_triangular_options){upper ? NZ_UPPER : NZ_LOWER,
                                                   .unit_diagonal = (k + upper) % 2},
                           1);
        check_triangle(&seed, &cases[k],
                       (nz_triangular_options){.triangle = k % 2 ? NZ_UPPER : NZ_LOWER}, 2);
        rows_free(&cases[k].cells);
    }
}

/* With an infinite value, which must reach only its own cells, and zeros of both signs. */
static void a_kept_product_repeats_its_bits(void **state)
{
    (void)state;
    nz_context *ctx = watched_context(3);
    for (uint64_t round = 0, seed = 4; round < 4; round++) {
        plain_rows rows = round / 2 ? lattice(12, 9, 7) : uneven_rows(&seed, 1500, 1500, 12, 8);
        for (int64_t p = 0; p < rows.start[rows.rows]; p++)
            rows.value[p] = p == 999 ? INFINITY : random_uniform(&seed, -1, 1) * (p % 5 > 0);
        nz_sparse *a = matrix_of(ctx, &rows, (nz_blocks){1, 1, false},
                                 round % 2 ? NZ_FLOAT32 : NZ_FLOAT64, rows.value);
        nz_sparse *fresh = NULL, *kept = NULL;
        assert_ok(ctx, nz_sparse_multiply(ctx, nz_real(0.3), NZ_OP_NONE, a, NZ_OP_NONE, a, ZERO,
                                          NULL, &fresh));
        assert_ok(ctx,
                  nz_sparse_multiply(ctx, ONE, NZ_OP_NONE, a, NZ_OP_NONE, a, ZERO, NULL, &kept));
        assert_ok(ctx, nz_sparse_multiply_into(ctx, nz_real(0.3), NZ_OP_NONE, a, NZ_OP_NONE, a,
                                               ZERO, NULL, kept));
        assert_int_equal(spy.plan != NULL, nz_widest_isa() == NZ_ISA_AVX512);
        const nz_dense values = nz_sparse_values(fresh);
        assert_memory_equal(values.data, nz_sparse_values(kept).data,
                            values.rows * nz_type_size(values.type));
        DESTROY_ALL(a, fresh, kept);
        rows_free(&rows);
    }
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bundles_give_exact_products),
        cmocka_unit_test(large_bundles_give_exact_products),
        cmocka_unit_test(schedules_give_the_same_solutions),
        cmocka_unit_test(a_kept_product_repeats_its_bits),
    };
    return RUN_TESTS(tests);
}
