/* Products of sparse and dense matrices against a dense reference, by seeded sampling. */
#include "core/scalar.h"
#include "cpu/products/kernels.h"
#include "support/budget.h"
#include "support/operands.h"

#include <stdlib.h>

typedef struct {
    nz_product_options options;
    nz_type type;
    nz_scalar alpha, beta;
    int64_t batch;
} setting;

static setting random_setting(uint64_t *seed)
{
    setting s = {.type = random_type(seed, true)};
    s.options.op_a = (nz_op)random_below(seed, 3);
    s.options.op_b = (nz_op)random_below(seed, 3);
    s.options.swap = random_below(seed, 2);
    s.options.plan = random_below(seed, 2);
    s.alpha = random_coefficient(seed, s.type);
    s.beta = random_coefficient(seed, s.type);
    s.batch = random_below(seed, 3) ? 1 : 2 + random_below(seed, 3);
    return s;
}

static int64_t random_members(uint64_t *seed, const setting *s)
{
    return random_below(seed, 3) ? s->batch : 1;
}

/* A matrix X such that op(X), transposed if the factors are swapped, has the given shape. */
static test_dense random_factor(nz_context *ctx, uint64_t *seed, const setting *s, nz_op op,
                                int64_t rows, int64_t cols)
{
    bool turned = (op != NZ_OP_NONE) != s->options.swap;
    return random_dense(ctx, seed, s->type, turned ? cols : rows, turned ? rows : cols,
                        random_members(seed, s));
}

static reference expected(const setting *s, const reference *a, const reference *b,
                          const reference *c)
{
    reference left = reference_op(a, s->options.op_a), right = reference_op(b, s->options.op_b);
    reference result = reference_product(s->alpha, s->options.swap ? &right : &left,
                                         s->options.swap ? &left : &right, s->beta, c);
    reference_free(&left);
    reference_free(&right);
    return result;
}

static void poison_if_unread(nz_context *ctx, const setting *s, test_dense *c)
{
    if (s->beta.re != 0 || s->beta.im != 0)
        return;
    for (int64_t k = 0; k < c->twin.batch * c->twin.rows * c->twin.cols; k++)
        c->twin.values[k] = NAN;
    test_dense_update(ctx, c);
}

typedef struct {
    int64_t rows, inner, width;
    double density;
} sizes;

/* Host memory reaches a GPU through buffers that are not kept. */
static bool may_allocate(const setting *s, const test_sparse *a, nz_dense b, nz_dense c)
{
    const nz_device device = test_device();
    return !s->options.plan || a->values.device != device || b.device != device ||
           c.device != device;
}

static void check_product(nz_context *ctx, uint64_t *seed, sizes n)
{
    setting s = random_setting(seed);
    bool swap = s.options.swap, turned = (s.options.op_a != NZ_OP_NONE) != swap;
    bool real_matrix = nz_is_complex(s.type) && random_below(seed, 2);
    sparse_recipe recipe = {
        .type = real_matrix ? nz_make_type(false, nz_is_single(s.type)) : s.type,
        .rows = turned ? n.inner : n.rows,
        .cols = turned ? n.rows : n.inner,
        .density = n.density,
        .batch = random_members(seed, &s),
        .own_patterns = random_below(seed, 2),
        .any_symmetry = true,
    };
    test_sparse a = random_sparse(ctx, seed, recipe);
    test_dense b = random_factor(ctx, seed, &s, s.options.op_b, n.inner, n.width);
    for (int round = 0; round < 2; round++) {
        test_dense c = random_dense(ctx, seed, s.type, swap ? n.width : n.rows,
                                    swap ? n.rows : n.width, s.batch);
        poison_if_unread(ctx, &s, &c);
        nz_context_trim(ctx);
        assert_ok(ctx, nz_multiply(ctx, &s.options, s.alpha, a.matrix, b.view, s.beta, c.view));
        reference got = read_dense(ctx, c.view), wanted = expected(&s, &a.twin, &b.twin, &c.twin);
        assert_close(&got, &wanted, s.type);
        if (round == 0 && !may_allocate(&s, &a, b.view, c.view)) {
            const int64_t before = test_allocations(ctx);
            assert_ok(ctx, nz_multiply(ctx, &s.options, s.alpha, a.matrix, b.view, s.beta, c.view));
            assert_int_equal(test_allocations(ctx), before);
        }
        reference_free(&got);
        reference_free(&wanted);
        test_dense_free(&c);
        test_sparse_redraw(ctx, seed, &a);
    }
    test_sparse_free(&a);
    test_dense_free(&b);
}

static void check_sampled(nz_context *ctx, uint64_t *seed, sizes n)
{
    setting s = random_setting(seed);
    bool swap = s.options.swap;
    sparse_recipe recipe = {s.type,
                            n.rows,
                            n.inner,
                            n.density,
                            s.batch,
                            .own_patterns = random_below(seed, 2),
                            .any_symmetry = true};
    test_sparse c = random_sparse(ctx, seed, recipe);
    test_dense a = random_factor(ctx, seed, &s, s.options.op_a, swap ? n.inner : n.rows, n.width);
    test_dense b = random_factor(ctx, seed, &s, s.options.op_b, n.width, swap ? n.rows : n.inner);
    assert_ok(ctx, nz_multiply_sampled(ctx, &s.options, s.alpha, a.view, b.view, s.beta, c.matrix));
    reference got = read_sparse(ctx, c.matrix), wanted = expected(&s, &a.twin, &b.twin, &c.twin);
    for (int64_t k = 0; k < wanted.batch * wanted.rows * wanted.cols; k++)
        wanted.values[k] = c.twin.stored[k] ? wanted.values[k] : 0;
    reference_mirror(&wanted, &c);
    assert_close(&got, &wanted, s.type);
    reference_free(&got);
    reference_free(&wanted);
    test_sparse_free(&c);
    test_dense_free(&a);
    test_dense_free(&b);
}

static sizes small_sizes(uint64_t *seed)
{
    int64_t width = random_below(seed, 3) ? random_size(seed, 20) : 1;
    int64_t rows = random_size(seed, 40);
    return (sizes){rows, random_below(seed, 3) ? random_size(seed, 40) : rows, width, 0.2};
}

/* Long rows, many rows, and wide products, which kernels cut into several pieces. */
static sizes large_sizes(uint64_t *seed)
{
    static const sizes kinds[] = {
        {6, 3000, 1, 0.5},    {5, 2400, 6, 0.4},  {1500, 12, 1, 0.2}, {900, 24, 4, 0.05},
        {240, 200, 1, 0.1},   {150, 96, 16, 0.2}, {70, 60, 150, 0.2}, {20, 600, 40, 0.3},
        {128, 400, 8, 0.004}, {66, 48, 64, 0.3},  {300, 300, 1, 0.9},
    };
    return kinds[random_below(seed, sizeof kinds / sizeof *kinds)];
}

static void sample(nz_context *ctx, uint64_t seed, int small, int large)
{
    for (int round = 0; round < small + large; round++) {
        sizes n = round < small ? small_sizes(&seed) : large_sizes(&seed);
        (round % 3 ? check_product : check_sampled)(ctx, &seed, n);
    }
    test_context_close(ctx);
}

static void small_operands(void **state)
{
    (void)state;
    sample(test_context(NULL), 1, test_samples(400, 1500), 0);
}

static void large_operands(void **state)
{
    (void)state;
    sample(test_context(NULL), 2, 0, test_samples(90, 150));
}

static nz_isa isa_under_test;

static nz_status multiply_with_isa(nz_context *ctx, const nz_product_job *job)
{
    return nz_cpu_multiply(ctx, job, isa_under_test);
}

static void narrower_instruction_sets(void **state)
{
    (void)state;
    if (test_device() != NZ_CPU)
        skip();
    for (isa_under_test = NZ_ISA_BASELINE; isa_under_test < nz_widest_isa(); isa_under_test++) {
        nz_context *ctx = test_context(NULL);
        nz_backend backend = *ctx->backend;
        nz_product_ops products = *backend.products;
        products.multiply = multiply_with_isa;
        backend.products = &products;
        ctx->backend = &backend;
        sample(ctx, 3, 400, 40);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_operands),
        cmocka_unit_test(large_operands),
        cmocka_unit_test(narrower_instruction_sets),
    };
    return RUN_TESTS(tests);
}
