/* What every ordering promises: a permutation, the same on any number of threads, or a status. */
#include "ordering/ordering.h"
#include "support/budget.h"
#include "support/graphs.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

enum { MAX_VERTICES = 30000 };

static int32_t order[MAX_VERTICES], expected[MAX_VERTICES];

/* Has something for every phase: a lattice, an irregular part, trees, a hub, twins and dust. */
static nz_graph medley(uint64_t seed, int32_t side)
{
    entry_bag bag = {0};
    int32_t part = side * side * side, n = 3 * part;
    bag_add_cloud(&bag, &seed, part, 9);
    bag_add_box(&bag, part, side, side, side);
    for (int32_t v = 2 * part; v < n - 10; v++)
        bag_add_edge(&bag, v, (int32_t)random_below(&seed, v));
    for (int32_t v = 0; v < n - 10; v += 2)
        bag_add_edge(&bag, v, n - 1);
    nz_graph graph = bag_to_graph(&bag, n);
    for (int32_t v = 0; v < n; v++)
        order[v] = 1 + (random_below(&seed, 4) == 0);
    nz_graph twinned = graph_copy(&graph, order, NULL);
    graph_free(&graph);
    return twinned;
}

static void random_graphs_get_permutations(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 1;
    for (int trial = 0; trial < 300; trial++) {
        int32_t n = trial < 20 ? trial : (int32_t)random_below(&seed, 900) + 1, weight[900];
        double degree = random_uniform(&seed, 0, trial % 10 ? 8 : 100);
        entry_bag bag = {0};
        if (trial % 2)
            bag_add_cloud(&bag, &seed, n, 2 * degree);
        for (int64_t k = 0; trial % 2 == 0 && k < (int64_t)(n * degree); k++)
            bag_add_edge(&bag, (int32_t)random_below(&seed, n), (int32_t)random_below(&seed, n));
        nz_graph graph = bag_to_graph(&bag, n);
        for (int32_t v = 0; v < n; v++)
            weight[v] = 1 + (int32_t)random_below(&seed, random_below(&seed, 50) ? 3 : 1000000);
        graph.weight = trial % 3 ? NULL : weight;

        assert_ok(ctx, nz_order_dissection(ctx, &graph, order));
        assert_true(cost_of_order(&graph, order).entries >= n);
        assert_ok(ctx, nz_order_amd(ctx, &graph, order));
        assert_true(cost_of_order(&graph, order).entries >= n);
        graph_free(&graph);
    }
    test_context_close(ctx);
}

static void dissect_with(int threads, const nz_graph *graph, int32_t *result)
{
    nz_context *ctx = test_context(&(nz_context_options){.threads = threads});
    assert_ok(ctx, nz_order_dissection(ctx, graph, result));
    test_context_close(ctx);
}

static void threads_change_nothing(void **state)
{
    (void)state;
    nz_graph graph = medley(2, 19);
    dissect_with(1, &graph, expected);
    assert_true(cost_of_order(&graph, expected).entries > 0);
    for (int threads = 2; threads <= 16; threads += threads / 2) {
        dissect_with(threads, &graph, order);
        assert_memory_equal(order, expected, (size_t)graph.n * sizeof *order);
    }
    graph_free(&graph);
}

static void a_callers_parallel_region_changes_nothing(void **state)
{
    (void)state;
    nz_graph graph = medley(3, 12);
    nz_context *ctx = test_context(&(nz_context_options){.threads = 4});
    nz_status status = NZ_ERR_INVALID;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == omp_get_num_threads() - 1)
        status = nz_order_dissection(ctx, &graph, order);
    assert_ok(ctx, status);
    dissect_with(1, &graph, expected);
    assert_memory_equal(order, expected, (size_t)graph.n * sizeof *order);
    test_context_close(ctx);
    graph_free(&graph);
}

static nz_status order_columns(nz_context *ctx, const nz_graph *graph, int32_t *result)
{
    return nz_order_colamd(ctx, &(nz_csr){graph->n, graph->n, graph->start, graph->adjacent},
                           result);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    nz_status (*const methods[])(nz_context *, const nz_graph *, int32_t *) = {
        nz_order_amd, order_columns, nz_order_dissection, nz_order_dissection};
    nz_graph graph = medley(4, 9);
    for (int k = 0; k < 4; k++) {
        test_budget budget = {.left = INT64_MAX, .recovers = true};
        nz_context_options options = test_options_on(&budget);
        options.threads = k;
        nz_context *ctx = test_context(&options);
        assert_ok(ctx, methods[k](ctx, &graph, expected));
        size_t held = nz_context_memory(ctx, NZ_CPU).bytes;
        nz_status status = NZ_ERR_MEMORY;
        for (int allowed = 0; status != NZ_OK; allowed++) {
            budget.left = allowed;
            status = methods[k](ctx, &graph, order);
            assert_status(ctx, budget.left < 0 ? NZ_ERR_MEMORY : NZ_OK, status);
            assert_int_equal(nz_context_memory(ctx, NZ_CPU).bytes, held);
        }
        assert_memory_equal(order, expected, (size_t)graph.n * sizeof *order);
        test_context_close(ctx);
    }
    graph_free(&graph);
}

typedef struct {
    pthread_t caller;
    int calls, last_call;
    double fraction;
    bool misused;
} observer;

static bool observe(void *user, const char *phase, double fraction)
{
    observer *seen = user;
    seen->misused |= !phase || !pthread_equal(pthread_self(), seen->caller) ||
                     fraction < seen->fraction || fraction > 1;
    seen->fraction = fraction;
    return ++seen->calls < seen->last_call;
}

static void cancelling_ends_the_work_at_once(void **state)
{
    (void)state;
    nz_graph graph = medley(5, 14);
    for (int threads = 1; threads <= 3; threads += 2) {
        observer seen;
        nz_context *ctx = test_context(
            &(nz_context_options){.threads = threads, .progress = observe, .progress_user = &seen});
        int last_call = 0;
        for (nz_status status = NZ_ERR_CANCELLED; status != NZ_OK;) {
            seen = (observer){.caller = pthread_self(), .last_call = ++last_call};
            status = nz_order_dissection(ctx, &graph, order);
            assert_status(ctx, seen.calls < last_call ? NZ_OK : NZ_ERR_CANCELLED, status);
            assert_true(!seen.misused && seen.calls <= last_call);
        }
        assert_true(last_call > 8);
        test_context_close(ctx);
    }
    graph_free(&graph);
}

/* Row i joins columns 0 and i + 1, so A^T A is an arrow whose hub must come late. */
static void colamd_orders_a_rectangular_arrow(void **state)
{
    (void)state;
    enum { ROWS = 50 };
    int64_t start[ROWS + 1] = {0};
    int32_t col[ROWS][2] = {{0}};
    entry_bag bag = {0};
    for (int32_t i = 0; i < ROWS; i++) {
        start[i + 1] = start[i] + 2;
        col[i][1] = i + 1;
        bag_add_edge(&bag, 0, i + 1);
    }
    nz_graph product = bag_to_graph(&bag, ROWS + 2); /* the last column is empty */
    nz_context *ctx = test_context(NULL);
    assert_ok(ctx, nz_order_colamd(ctx, &(nz_csr){ROWS, ROWS + 2, start, (int32_t *)col}, order));
    assert_true(cost_of_order(&product, order).entries == 2 * ROWS + 2);
    assert_ok(ctx, nz_order_colamd(ctx, &(nz_csr){0, ROWS + 2, start, NULL}, order));
    assert_true(cost_of_order(&product, order).entries > 0);
    test_context_close(ctx);
    graph_free(&product);
}

/* Joins each vertex to the next `width` within its block. */
static nz_graph band(int32_t n, int32_t width, int32_t block)
{
    entry_bag bag = {0};
    for (int32_t v = 0; v < n; v++)
        for (int32_t u = v + 1; u <= v + width && u < n && u / block == v / block; u++)
            bag_add_edge(&bag, u, v);
    return bag_to_graph(&bag, n);
}

static void bands_are_dissected_into_shallow_trees(void **state)
{
    (void)state;
    const int32_t shapes[][3] = {{5000, 1, 5000}, {3001, 7, 3001}, {999, 0, 1}, {900, 9, 10}};
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++) {
        int32_t n = shapes[k][0], width = shapes[k][1];
        nz_graph graph = band(n, width, shapes[k][2]);
        assert_true(nz_is_band(&graph));
        dissect_with(1, &graph, order);
        order_cost cost = cost_of_order(&graph, order);
        assert_true(cost.entries <= n * (2.2 * width + 1));
        assert_true(cost.height <= 20 * width + 1);
        graph_free(&graph);
    }
}

static void graphs_that_would_fill_are_no_bands(void **state)
{
    (void)state;
    entry_bag bag = {0};
    bag_add_box(&bag, 0, 8, 100, 1);
    nz_graph strip = bag_to_graph(&bag, 800);
    assert_false(nz_is_band(&strip));
    graph_free(&strip);

    /* A hub that comes first joins its neighbours, which matters only if they are heavy. */
    bag = (entry_bag){0};
    bag_add_edge(&bag, 0, 1);
    bag_add_edge(&bag, 0, 2);
    nz_graph arrow = bag_to_graph(&bag, 3);
    assert_true(nz_is_band(&arrow));
    arrow.weight = (const int32_t[]){1, 100, 100};
    assert_false(nz_is_band(&arrow));
    graph_free(&arrow);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_get_permutations),
        cmocka_unit_test(threads_change_nothing),
        cmocka_unit_test(a_callers_parallel_region_changes_nothing),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(cancelling_ends_the_work_at_once),
        cmocka_unit_test(colamd_orders_a_rectangular_arrow),
        cmocka_unit_test(bands_are_dissected_into_shallow_trees),
        cmocka_unit_test(graphs_that_would_fill_are_no_bands),
    };
    return RUN_TESTS(tests);
}
