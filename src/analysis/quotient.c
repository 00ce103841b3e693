#include "analysis/quotient.h"

#include "analysis/sorted.h"
#include "core/parallel.h"

#include <string.h>

/* Rows i - 1 and i are equal and coupled. Other twins are left for the ordering to find. */
static bool follows_twin(const nz_problem *problem, int32_t i)
{
    const nz_csr *a = &problem->a;
    if (i == 0)
        return false;
    const int32_t *above = a->col + a->start[i - 1], *row = a->col + a->start[i];
    int64_t length = row - above;
    return length > 0 && length == a->start[i + 1] - a->start[i] && *above == *row &&
           nz_partner_of(problem, i) < 0 && nz_partner_of(problem, i - 1) < 0 &&
           memcmp(above, row, (size_t)length * sizeof *row) == 0 && nz_csr_entry(a, i, i) >= 0;
}

typedef struct {
    const nz_problem *problem;
    bool merge_twins;
    int32_t *joins; /* the earlier unknown whose vertex each belongs to; -1 for a leader */
    _Atomic int32_t leaders;
} election;

static void find_leaders(void *job, nz_part unknowns)
{
    election *e = job;
    int32_t leaders = 0;
    for (int32_t i = unknowns.begin; i < unknowns.end; i++) {
        int32_t partner = nz_partner_of(e->problem, i);
        if (partner >= 0)
            e->joins[i] = partner < i ? partner : -1;
        else
            e->joins[i] = e->merge_twins && follows_twin(e->problem, i) ? i - 1 : -1;
        leaders += e->joins[i] < 0;
    }
    e->leaders += leaders;
}

static nz_status group_unknowns(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                                bool merge_twins, nz_quotient *out)
{
    int32_t n = problem->a.rows;
    *out = (nz_quotient){.graph.n = n};
    if (!merge_twins && !problem->request->partner)
        return NZ_OK;
    int32_t *vertex_of = nz_take(ctx, pool, n, sizeof *vertex_of);
    if (!vertex_of)
        return nz_out_of_memory(ctx);
    election e = {problem, merge_twins, vertex_of, 0};
    nz_for_parts(nz_threads_for(ctx, problem->a.start[n]), n, find_leaders, &e);
    int32_t vertices = e.leaders;
    if (vertices == n)
        return NZ_OK;

    int32_t *leader = nz_take(ctx, pool, vertices, sizeof *leader);
    int32_t *weight = nz_take_zero(ctx, pool, vertices, sizeof *weight);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    for (int32_t i = 0, next = 0; i < n; i++) {
        int32_t joins = vertex_of[i];
        if (joins < 0)
            leader[next] = i;
        vertex_of[i] = joins < 0 ? next++ : vertex_of[joins];
        weight[vertex_of[i]]++;
    }
    *out = (nz_quotient){{.n = vertices, .weight = weight}, leader, vertex_of};
    return NZ_OK;
}

/* One row of a pattern, and the vertex that each of its indices stands for (NULL: itself). */
typedef struct {
    const int32_t *index;
    int64_t length;
    const int32_t *vertex_of;
} line;

static line line_of(const nz_csr *a, int32_t row, const int32_t *vertex_of)
{
    return (line){a->col + a->start[row], a->start[row + 1] - a->start[row], vertex_of};
}

/* Gives the one or two lines whose union is the neighbourhood of a vertex. */
static int lines_of(const nz_problem *problem, const nz_quotient *q, int32_t vertex, line lines[2])
{
    int32_t unknown = nz_vertex_leader(q, vertex), partner = nz_partner_of(problem, unknown);
    lines[0] = line_of(&problem->a, nz_row_of(problem, unknown), q->vertex_of);
    if (partner >= 0)
        lines[1] = line_of(&problem->a, partner, q->vertex_of);
    else if (!nz_problem_is_symmetric(problem))
        lines[1] = line_of(&problem->transposed, unknown, problem->unknown_of_row);
    else
        return 1;
    return 2;
}

static int64_t degree_bound(const nz_problem *problem, const nz_quotient *q, int32_t vertex)
{
    line lines[2];
    int count = lines_of(problem, q, vertex, lines);
    return lines[0].length + (count == 2 ? lines[1].length : 0);
}

/* Each part of the vertices packs its lists into its own stretch of a loose array, because their
 * lengths are known only afterwards. */
typedef struct {
    const nz_problem *problem;
    const nz_quotient *quotient;
    int64_t *stretch, *start;
    int32_t *loose, *adjacent;
    bool *listed; /* a set of vertices for each part; NULL if each vertex has one line */
} connector;

/* Writes the line's vertices but `vertex`, once for each run of twins. Gives the list's end. */
static int32_t *list_line(line l, int32_t vertex, int32_t *list)
{
    int32_t previous = -1;
    for (int64_t k = 0; k < l.length; k++) {
        int32_t other = *list = l.vertex_of ? l.vertex_of[l.index[k]] : l.index[k];
        list += (other != vertex) & (other != previous);
        previous = other;
    }
    return list;
}

/* The same for a line that may repeat what is `listed`, or reach into other stages. */
static inline int32_t *list_new(line l, const int32_t *stage, int32_t vertex, bool *listed,
                                int32_t *list)
{
    int32_t own_stage = stage ? stage[vertex] : 0;
    for (int64_t k = 0; k < l.length; k++) {
        int32_t other = l.vertex_of ? l.vertex_of[l.index[k]] : l.index[k];
        if (listed[other] || (stage && stage[other] != own_stage))
            continue;
        listed[other] = true;
        *list++ = other;
    }
    return list;
}

/* `listed` is empty between uses. */
static int32_t *list_union(const connector *c, const line *lines, int count, int32_t vertex,
                           bool *listed, int32_t *list)
{
    int32_t *end = list;
    listed[vertex] = true;
    for (int k = 0; k < count; k++)
        end = list_new(lines[k], c->problem->stage, vertex, listed, end);
    for (listed[vertex] = false; list < end; list++)
        listed[*list] = false;
    return end;
}

static void measure_stretch(void *job, nz_part vertices)
{
    const connector *c = job;
    int64_t bound = 0;
    for (int32_t v = vertices.begin; v < vertices.end; v++)
        bound += degree_bound(c->problem, c->quotient, v);
    c->stretch[vertices.index] = bound;
}

static void list_neighbours(void *job, nz_part vertices)
{
    const connector c = *(const connector *)job;
    int64_t n = c.quotient->graph.n;
    bool *listed = c.listed ? memset(c.listed + vertices.index * n, 0, (size_t)n) : NULL;
    int32_t *end = c.loose + c.stretch[vertices.index];
    for (int32_t v = vertices.begin; v < vertices.end; v++) {
        line lines[2];
        int32_t *list = end;
        int count = lines_of(c.problem, c.quotient, v, lines);
        end = listed ? list_union(&c, lines, count, v, listed, list) : list_line(lines[0], v, list);
        /* Minimum degree breaks ties by this order, and on a mesh does best with the mesh's. */
        if (c.problem->request->partner)
            nz_sort_indices(list, end - list);
        c.start[v] = end - list;
    }
}

static void pack_stretch(void *job, nz_part vertices)
{
    const connector *c = job;
    int64_t begin = c->start[vertices.begin], end = c->start[vertices.end];
    memcpy(c->adjacent + begin, c->loose + c->stretch[vertices.index],
           (size_t)(end - begin) * sizeof *c->loose);
}

static nz_status connect(nz_context *ctx, nz_pool *pool, const nz_problem *problem, nz_quotient *q)
{
    nz_status status = NZ_OK;
    nz_pool scratch = {0};
    int32_t n = q->graph.n;
    int parts = nz_threads_for(ctx, problem->a.start[problem->a.rows]);
    connector c = {problem, q, nz_take(ctx, &scratch, parts + 1, sizeof *c.stretch),
                   .start = nz_take(ctx, pool, (int64_t)n + 1, sizeof *c.start)};
    if (problem->request->partner || !nz_problem_is_symmetric(problem))
        c.listed = nz_take(ctx, &scratch, (int64_t)parts * n, sizeof *c.listed);
    TRY(scratch.failed || pool->failed ? nz_out_of_memory(ctx) : NZ_OK);
    nz_for_parts(parts, n, measure_stretch, &c);
    nz_prefix_sums(c.stretch, parts);
    c.adjacent = c.loose =
        nz_take(ctx, parts > 1 ? &scratch : pool, c.stretch[parts], sizeof *c.loose);
    TRY(c.loose ? NZ_OK : nz_out_of_memory(ctx));
    nz_for_parts(parts, n, list_neighbours, &c);
    nz_prefix_sums(c.start, n);
    if (parts > 1) {
        c.adjacent = nz_take(ctx, pool, c.start[n], sizeof *c.adjacent);
        TRY(c.adjacent ? NZ_OK : nz_out_of_memory(ctx));
        nz_for_parts(parts, n, pack_stretch, &c);
    }
    q->graph.start = c.start;
    q->graph.adjacent = c.adjacent;
done:
    nz_pool_free(&scratch);
    return status;
}

nz_status nz_quotient_create(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                             bool merge_twins, nz_quotient *out)
{
    merge_twins &= nz_problem_is_symmetric(problem);
    RETURN_IF_FAILED(group_unknowns(ctx, pool, problem, merge_twins, out));
    return connect(ctx, pool, problem, out);
}
