#include "ordering/dissection/reduce.h"

#include "ordering/dissection/contract.h"

/* A contraction is worth its time if it removes one vertex in this many. */
enum { WORTHWHILE = 12 };

/* Eliminating a vertex of at most this degree adds no more edges than it removes. */
enum { LOW_DEGREE = 3 };

typedef struct {
    const nz_context *ctx;
    const nz_graph *input;
    nz_level graph;
    nz_pool *graph_pool;
    int32_t dense_degree;
    uint32_t *signature; /* equal for twins: vertices with the same closed neighbourhood */
    int32_t *next, *previous;
    uint8_t *role;
    uint8_t *urgency;         /* positive if a vertex may be eliminated at once */
    const nz_vertex *earlier; /* the vertices before the last contraction */
    uint32_t round;
    atomic_int followers, leavers;
} reducer;

static void read_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    const nz_graph *input = job->input;
    for (int32_t v = begin; v < end; v++) {
        int32_t first = (int32_t)input->start[v], last = (int32_t)input->start[v + 1];
        uint32_t signature = nz_scramble((uint32_t)v + 1);
        for (int32_t p = first; p < last; p++)
            signature += nz_scramble((uint32_t)input->adjacent[p] + 1);
        job->signature[v] = signature;
        job->graph.vertex[v] =
            (nz_vertex){first, last - first, input->weight ? input->weight[v] : 1, v};
    }
}

/* Signatures are trusted: merging two vertices that are no twins can only cost a little fill. */
static void find_twins_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    const uint32_t *signature = job->signature;
    for (int32_t v = begin; v < end; v++) {
        const int32_t *list = nz_neighbours(&job->graph, v);
        int32_t degree = job->graph.vertex[v].degree, previous = -1, next = INT32_MAX;
        for (int32_t k = 0; k < degree && degree <= job->dense_degree; k++) {
            int32_t u = list[k];
            if (signature[u] == signature[v]) {
                previous = u < v ? NZ_MAX(previous, u) : previous;
                next = u > v ? NZ_MIN(next, u) : next;
            }
        }
        job->previous[v] = previous;
        job->next[v] = next == INT32_MAX ? -1 : next;
    }
}

/* A link counts only if both of its ends agree. */
static void assign_roles_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    int followers = 0, leavers = 0;
    for (int32_t v = begin; v < end; v++) {
        bool follows = job->previous[v] >= 0 && job->next[job->previous[v]] == v;
        bool dense = job->graph.vertex[v].degree > job->dense_degree;
        job->role[v] = dense ? NZ_LEAVES : follows ? NZ_FOLLOWS : NZ_LEADS;
        followers += follows;
        leavers += dense;
    }
    job->followers += followers;
    job->leavers += leavers;
}

static void cut_false_links_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    for (int32_t v = begin; v < end; v++)
        if (job->next[v] >= 0 && job->previous[job->next[v]] != v)
            job->next[v] = -1;
}

static void list_leavers(const reducer *job, int32_t *list)
{
    for (int32_t v = 0, count = 0; count < job->leavers; v++) {
        list[count] = job->graph.vertex[v].origin;
        count += job->role[v] == NZ_LEAVES;
    }
}

static void inherit_origins_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    for (int32_t v = begin; v < end; v++)
        job->graph.vertex[v].origin = job->earlier[job->graph.vertex[v].origin].origin;
}

static bool shrink(reducer *job, nz_contraction how)
{
    nz_arena arena = {.ctx = job->ctx};
    job->earlier = job->graph.vertex;
    bool ok = nz_contract(&job->graph, &how, (nz_destination){&arena, &arena, &arena}, &job->graph);
    if (ok)
        nz_for_chunks(job->graph.n, inherit_origins_chunk, job);
    nz_pool_free(job->graph_pool);
    *job->graph_pool = arena.overflow;
    return ok;
}

/* Merges twins, and sets dense vertices aside. */
static bool compress(reducer *job, int32_t *order, nz_reduction *reduction)
{
    int32_t n = job->graph.n;
    nz_for_chunks(n, read_chunk, job);
    nz_for_chunks(n, find_twins_chunk, job);
    nz_for_chunks(n, assign_roles_chunk, job);
    if (job->leavers == 0 && job->followers <= n / WORTHWHILE)
        return true;
    nz_for_chunks(n, cut_false_links_chunk, job);
    reduction->next_twin = job->next;
    reduction->late = job->leavers;
    list_leavers(job, order + n - job->leavers);
    return shrink(job, (nz_contraction){.role = job->role, .next = job->next});
}

/* The lowest degree is the most urgent. Joining much heavier neighbours would be dear. */
static void rate_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    const nz_vertex *vertex = job->graph.vertex;
    for (int32_t v = begin; v < end; v++) {
        int32_t degree = vertex[v].degree, urgency = NZ_MAX(LOW_DEGREE + 1 - degree, 0);
        for (int32_t k = 0; urgency > 0 && degree > 1 && k < degree; k++)
            if (vertex[nz_neighbours(&job->graph, v)[k]].weight > 2 * (int64_t)vertex[v].weight)
                urgency = 0;
        job->urgency[v] = (uint8_t)urgency;
    }
}

/* No two vertices tie, and each round shuffles them anew. */
static uint64_t priority(const reducer *job, int32_t v)
{
    return (uint64_t)job->urgency[v] << 32 | nz_scramble((uint32_t)v + job->round);
}

static void choose_leavers_chunk(void *data, int32_t begin, int32_t end)
{
    reducer *job = data;
    int leavers = 0;
    for (int32_t v = begin; v < end; v++) {
        bool leaves = job->urgency[v] > 0;
        for (int32_t k = 0; job->urgency[v] > 0 && k < job->graph.vertex[v].degree; k++)
            leaves &= priority(job, nz_neighbours(&job->graph, v)[k]) < priority(job, v);
        job->role[v] = leaves ? NZ_LEAVES : NZ_LEADS;
        leavers += leaves;
    }
    job->leavers += leavers;
}

/* Eliminates independent sets of vertices of low degree. As in Miller and Reif's tree contraction,
 * paths and trees vanish in logarithmically many rounds, so their elimination trees are shallow. */
static bool peel(reducer *job, nz_watch *watch, int32_t *order, nz_reduction *reduction)
{
    for (; nz_proceed(watch); job->round++) {
        job->leavers = 0;
        nz_for_chunks(job->graph.n, rate_chunk, job);
        nz_for_chunks(job->graph.n, choose_leavers_chunk, job);
        if (job->leavers <= job->graph.n / WORTHWHILE)
            return true;
        list_leavers(job, order + reduction->early);
        reduction->early += job->leavers;
        if (!shrink(job, (nz_contraction){.role = job->role, .eliminate = true}))
            return false;
    }
    return false;
}

bool nz_reduce(const nz_graph *graph, nz_watch *watch, int32_t *order, nz_reduction *reduction)
{
    const nz_context *ctx = watch->ctx;
    int32_t n = graph->n;
    *reduction = (nz_reduction){.n = n};
    nz_vertex *vertex = nz_take(ctx, &reduction->core_pool, n, sizeof *vertex);
    reducer job = {
        .ctx = ctx,
        .input = graph,
        .graph = {n, (int32_t)graph->start[n], vertex, graph->adjacent, NULL},
        .graph_pool = &reduction->core_pool,
        .dense_degree = nz_dense_degree(n),
        .signature = (uint32_t *)order,
        .next = nz_take(ctx, &reduction->pool, n, sizeof(int32_t)),
        .previous = nz_take(ctx, &reduction->pool, n, sizeof(int32_t)),
        .role = nz_take(ctx, &reduction->pool, n, 1),
        .urgency = nz_take(ctx, &reduction->pool, n, 1),
    };
    bool ok = vertex && !reduction->pool.failed && compress(&job, order, reduction) &&
              peel(&job, watch, order, reduction);
    reduction->core = job.graph;
    return ok;
}

void nz_reduction_free(nz_reduction *reduction)
{
    nz_pool_free(&reduction->pool);
    nz_pool_free(&reduction->core_pool);
}

typedef struct {
    const nz_vertex *vertex;
    int32_t *list;
} translation;

static void translate_chunk(void *data, int32_t begin, int32_t end)
{
    translation *job = data;
    for (int32_t k = begin; k < end; k++)
        job->list[k] = job->vertex[job->list[k]].origin;
}

void nz_expand(const nz_reduction *reduction, int32_t *order)
{
    translation job = {reduction->core.vertex, order + reduction->early};
    nz_for_chunks(reduction->core.n, translate_chunk, &job);
    if (!reduction->next_twin)
        return;
    int32_t end = reduction->n - reduction->late;
    for (int32_t k = reduction->early + reduction->core.n - 1; k >= 0; k--) {
        int32_t leader = order[k];
        for (int32_t v = leader; v >= 0; v = reduction->next_twin[v])
            end--;
        for (int32_t v = leader, at = end; v >= 0; v = reduction->next_twin[v])
            order[at++] = v;
    }
}
