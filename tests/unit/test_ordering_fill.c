/* The quality of dissection, against AMD and against what is known to be possible. */
#include "ordering/ordering.h"
#include "support/graphs.h"
#include "support/test.h"

#include <stdlib.h>

enum { MAX_VERTICES = 200000 };

static int32_t order[MAX_VERTICES], scratch[MAX_VERTICES];

/* Also checks that memory stays in proportion to the graph. */
static order_cost dissection_cost(const nz_graph *graph)
{
    nz_context *ctx = test_context(NULL);
    assert_ok(ctx, nz_order_dissection(ctx, graph, order));
    size_t size = (size_t)(graph->n + graph->start[graph->n]);
    assert_in_range(nz_context_memory(ctx, NZ_CPU).peak_bytes, 0, 100 * size + 1000000);
    test_context_close(ctx);
    return cost_of_order(graph, order);
}

static double flops_over_amd(const nz_graph *graph)
{
    nz_context *ctx = test_context(NULL);
    assert_ok(ctx, nz_order_amd(ctx, graph, order));
    test_context_close(ctx);
    double amd = cost_of_order(graph, order).flops;
    return dissection_cost(graph).flops / amd;
}

static void assert_at_most(double value, double bound)
{
    if (!(value <= bound))
        fail_msg("%g is above %g", value, bound);
}

/* Also with the vertices shuffled. */
static void assert_beats_amd(entry_bag *bag, int32_t n, double ratio)
{
    uint64_t seed = 1;
    nz_graph graph = bag_to_graph(bag, n);
    random_permutation(&seed, n, scratch);
    nz_graph shuffled = graph_copy(&graph, NULL, scratch);
    assert_at_most(flops_over_amd(&graph), ratio);
    assert_at_most(flops_over_amd(&shuffled), ratio);
    graph_free(&graph);
    graph_free(&shuffled);
}

static order_cost cost_of_bag(entry_bag *bag, int32_t n)
{
    nz_graph graph = bag_to_graph(bag, n);
    order_cost cost = dissection_cost(&graph);
    graph_free(&graph);
    return cost;
}

/* Cuts along the axes would reach about 0.75 and 0.65. */
static void lattices_are_cut_diagonally(void **state)
{
    (void)state;
    entry_bag bag = {0};
    bag_add_box(&bag, 0, 200, 200, 1);
    assert_beats_amd(&bag, 200 * 200, 0.62);
    bag_add_box(&bag, 0, 24, 24, 24);
    assert_beats_amd(&bag, 24 * 24 * 24, 0.42);
    bag_add_box(&bag, 0, 20, 20, 20);
    bag_add_box(&bag, 8000, 25, 20, 16);
    assert_beats_amd(&bag, 16000, 0.5);
}

static void an_irregular_mesh_beats_amd(void **state)
{
    (void)state;
    uint64_t seed = 2;
    entry_bag bag = {0};
    bag_add_cloud(&bag, &seed, 30000, 16);
    assert_beats_amd(&bag, 30000, 0.7);
}

static void weights_stand_for_twins(void **state)
{
    (void)state;
    enum { N = 5000 };
    uint64_t seed = 3;
    entry_bag bag = {0};
    bag_add_box(&bag, 0, 100, N / 100, 1);
    nz_graph graph = bag_to_graph(&bag, N);
    int32_t *weight = scratch, *expanded = scratch + N;
    for (int32_t v = 0; v < N; v++)
        weight[v] = 1 + (int32_t)random_below(&seed, 5);
    graph.weight = weight;
    dissection_cost(&graph);
    order_copies(N, weight, order, expanded);

    nz_graph twinned = graph_copy(&graph, weight, NULL);
    double merged = dissection_cost(&twinned).flops;
    assert_float_equal(cost_of_order(&twinned, expanded).flops / merged, 1, 0.1);
    assert_at_most(flops_over_amd(&twinned), 1);
    graph_free(&graph);
    graph_free(&twinned);
}

/* Eliminating the light links first would join the cliques. */
static void a_chain_of_cliques_barely_fills(void **state)
{
    (void)state;
    enum { N = 401 };
    entry_bag bag = {0};
    bag_add_box(&bag, 0, N, 1, 1);
    nz_graph path = bag_to_graph(&bag, N);
    for (int32_t v = 0; v < N; v++)
        scratch[v] = v % 2 ? 30 : 1;
    nz_graph chain = graph_copy(&path, scratch, NULL);
    assert_at_most(flops_over_amd(&chain), 1.2);
    graph_free(&path);
    graph_free(&chain);
}

static void paths_trees_and_bands_get_shallow_trees(void **state)
{
    (void)state;
    enum { N = MAX_VERTICES };
    uint64_t seed = 4;
    entry_bag bag = {0};
    bag_add_box(&bag, 0, N, 1, 1);
    order_cost path = cost_of_bag(&bag, N);
    assert_at_most(path.entries, 3 * N);
    assert_at_most(path.height, 50);

    for (int32_t v = 1; v < N; v++)
        bag_add_edge(&bag, v, (int32_t)random_below(&seed, v));
    order_cost tree = cost_of_bag(&bag, N);
    assert_at_most(tree.entries, 3 * N);
    assert_at_most(tree.height, 50);

    for (int32_t v = 4; v < N / 2; v++)
        for (int32_t k = 1; k <= 4; k++)
            bag_add_edge(&bag, v, v - k);
    order_cost band = cost_of_bag(&bag, N / 2);
    assert_at_most(band.entries, 10 * (N / 2.0));
    assert_at_most(band.height, 400);
}

static void diagonals_stars_and_arrows_do_not_fill(void **state)
{
    (void)state;
    enum { N = MAX_VERTICES };
    entry_bag bag = {0};
    for (int32_t hubs = 0; hubs <= 4; hubs += hubs + 1) {
        for (int32_t v = 0; v < N; v++)
            for (int32_t hub = 0; hub < hubs; hub++)
                bag_add_edge(&bag, hub, v);
        order_cost cost = cost_of_bag(&bag, N);
        assert_at_most(cost.entries, (hubs + 1.0) * N);
        assert_int_equal(cost.height, hubs + 1);
    }
}

/* Neither twins nor low degrees help with rings in which a vertex reaches two steps each way. */
static void many_components_are_not_cut(void **state)
{
    (void)state;
    enum { RING = 8, N = 80000 };
    entry_bag bag = {0};
    for (int32_t v = 0; v < N; v++)
        for (int32_t step = 1; step <= 2; step++)
            bag_add_edge(&bag, v, v - v % RING + (v + step) % RING);
    assert_beats_amd(&bag, N, 1.02);
}

/* Each new vertex picks ends of earlier edges, so the rich get richer. */
static void a_power_law_graph_stays_near_amd(void **state)
{
    (void)state;
    enum { N = 8000, LINKS = 4 };
    uint64_t seed = 5;
    entry_bag bag = {0};
    int32_t ends = 1;
    scratch[0] = 0;
    for (int32_t k = 0; k < N * LINKS; k++, ends += 2) {
        scratch[ends] = scratch[random_below(&seed, ends)];
        bag_add_edge(&bag, scratch[ends], scratch[ends + 1] = k / LINKS);
    }
    assert_beats_amd(&bag, N, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lattices_are_cut_diagonally),
        cmocka_unit_test(an_irregular_mesh_beats_amd),
        cmocka_unit_test(weights_stand_for_twins),
        cmocka_unit_test(a_chain_of_cliques_barely_fills),
        cmocka_unit_test(paths_trees_and_bands_get_shallow_trees),
        cmocka_unit_test(diagonals_stars_and_arrows_do_not_fill),
        cmocka_unit_test(many_components_are_not_cut),
        cmocka_unit_test(a_power_law_graph_stays_near_amd),
    };
    return RUN_TESTS(tests);
}
