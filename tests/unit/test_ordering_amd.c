/* Our approximate minimum degree against its authors' own. */
#include "ordering/ordering.h"
#include "support/graphs.h"
#include "support/test.h"

#include <amd.h>
#include <math.h>

enum { MAX_VERTICES = 20000 };

static int32_t order[MAX_VERTICES], start[MAX_VERTICES + 1];

static double reference_entries(const nz_graph *graph)
{
    for (int32_t v = 0; v <= graph->n; v++)
        start[v] = (int32_t)graph->start[v];
    assert_int_equal(amd_order(graph->n, start, graph->adjacent, order, NULL, NULL), AMD_OK);
    return cost_of_order(graph, order).entries;
}

static void order_by_amd(const nz_graph *graph, int32_t *result)
{
    nz_context *ctx = test_context(NULL);
    assert_ok(ctx, nz_order_amd(ctx, graph, result));
    test_context_close(ctx);
}

/* Sparse or dense, geometric or not, and with hubs on either side of the dense threshold. */
static nz_graph random_graph(uint64_t *seed, int32_t n)
{
    entry_bag bag = {0};
    bag_add_cloud(&bag, seed, n, random_uniform(seed, 0, 12));
    for (int64_t k = random_below(seed, 2) * random_below(seed, 2 * n); k > 0; k--)
        bag_add_edge(&bag, (int32_t)random_below(seed, n), (int32_t)random_below(seed, n));
    for (int64_t hubs = random_below(seed, 2) * random_below(seed, 30); hubs > 0; hubs--) {
        int32_t hub = (int32_t)random_below(seed, n);
        for (int64_t k = random_below(seed, n / 2); k > 0; k--)
            bag_add_edge(&bag, hub, (int32_t)random_below(seed, n));
    }
    return bag_to_graph(&bag, n);
}

static void fill_matches_the_reference(void **state)
{
    (void)state;
    enum { TRIALS = 150 };
    uint64_t seed = 1;
    double mean_log = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        nz_graph graph = random_graph(&seed, 50 + (int32_t)random_below(&seed, 1500));
        double reference = reference_entries(&graph);
        order_by_amd(&graph, order);
        double ratio = cost_of_order(&graph, order).entries / reference;
        assert_float_equal(ratio, 1, 0.1);
        mean_log += log(ratio) / TRIALS;
        graph_free(&graph);
    }
    assert_float_equal(mean_log, 0, 0.01);
}

static void weights_stand_for_twins(void **state)
{
    (void)state;
    enum { N = 1000 };
    uint64_t seed = 2;
    int32_t weight[N], vertex_order[N];
    entry_bag bag = {0};
    bag_add_cloud(&bag, &seed, N, 10);
    nz_graph graph = bag_to_graph(&bag, N);
    for (int32_t v = 0; v < N; v++)
        weight[v] = random_below(&seed, 5) ? 1 : 12;
    nz_graph twinned = graph_copy(&graph, weight, NULL);
    double entries[2];
    for (int weighted = 0; weighted < 2; weighted++) {
        graph.weight = weighted ? weight : NULL;
        order_by_amd(&graph, vertex_order);
        order_copies(N, weight, vertex_order, order);
        entries[weighted] = cost_of_order(&twinned, order).entries;
    }
    assert_true(entries[1] < 0.95 * entries[0]);
    assert_true(entries[1] < 1.03 * reference_entries(&twinned));
    graph_free(&graph);
    graph_free(&twinned);
}

static void forests_do_not_fill(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int32_t reach = 1; reach < MAX_VERTICES; reach *= 20) {
        entry_bag bag = {0};
        for (int32_t v = 1; v < MAX_VERTICES; v++)
            bag_add_edge(&bag, v, (v - 1) / reach * reach / (1 + (int32_t)random_below(&seed, 2)));
        nz_graph tree = bag_to_graph(&bag, MAX_VERTICES);
        order_by_amd(&tree, order);
        assert_float_equal(cost_of_order(&tree, order).entries, 2 * MAX_VERTICES - 1, 20);
        graph_free(&tree);
    }
}

/* Each new vertex is joined to the ends of an earlier edge, which it may replace. Small reaches
 * make hubs. */
static void series_parallel_graphs_stay_thin(void **state)
{
    (void)state;
    enum { N = 2000 };
    uint64_t seed = 4;
    for (int32_t reach = 2; reach < 2 * N; reach *= 10) {
        int32_t ends[2 * N][2] = {{0, 1}}, edges = 1;
        for (int32_t v = 2; v < N; v++) {
            int32_t *old = ends[random_below(&seed, edges < reach ? edges : reach)];
            int32_t a = old[0], b = old[1], *first = random_below(&seed, 2) ? old : ends[edges++];
            first[0] = a, first[1] = v;
            ends[edges][0] = v, ends[edges++][1] = b;
        }
        entry_bag bag = {0};
        for (int32_t e = 0; e < edges; e++)
            bag_add_edge(&bag, ends[e][0], ends[e][1]);
        nz_graph graph = bag_to_graph(&bag, N);
        order_by_amd(&graph, order);
        /* No column needs over three entries, but the degrees of hubs are only estimated. */
        assert_true(cost_of_order(&graph, order).entries <= 1.1 * 3 * N);
        graph_free(&graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fill_matches_the_reference),
        cmocka_unit_test(weights_stand_for_twins),
        cmocka_unit_test(forests_do_not_fill),
        cmocka_unit_test(series_parallel_graphs_stay_thin),
    };
    return RUN_TESTS(tests);
}
