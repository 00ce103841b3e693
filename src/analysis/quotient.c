#include "analysis/quotient.h"

#include "analysis/parallel.h"
#include "analysis/transpose.h"

#include <string.h>

enum { PARTS = 256 };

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
           memcmp(above, row, (size_t)length * sizeof *row) == 0 && nz_find_entry(a, i, i) >= 0;
}

/* Sets joins[i] to the earlier unknown whose vertex i belongs to, or to -1; counts the latter. */
static int32_t find_leaders(const nz_problem *problem, bool merge_twins, int threads,
                            int32_t *joins)
{
    int32_t leaders = 0;
#pragma omp parallel for num_threads(threads) reduction(+ : leaders)
    for (int32_t i = 0; i < problem->a.rows; i++) {
        int32_t partner = nz_partner_of(problem, i);
        if (partner >= 0)
            joins[i] = partner < i ? partner : -1;
        else
            joins[i] = merge_twins && follows_twin(problem, i) ? i - 1 : -1;
        leaders += joins[i] < 0;
    }
    return leaders;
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
    int32_t vertices =
        find_leaders(problem, merge_twins, nz_team(ctx, problem->a.start[n]), vertex_of);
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

static int64_t drop_repeats(int32_t *list, int64_t count)
{
    int64_t kept = count > 0;
    for (int64_t k = 1; k < count; k++) {
        list[kept] = list[k];
        kept += list[kept] != list[kept - 1];
    }
    return kept;
}

/* Writes the neighbours in ascending order, using up to degree_bound places, and counts them. */
static int64_t list_neighbours(const nz_problem *problem, const nz_quotient *q, int32_t vertex,
                               int32_t *list)
{
    line lines[2];
    int line_count = lines_of(problem, q, vertex, lines);
    const int32_t *stage = problem->stage;
    int64_t count = 0;
    int32_t previous = -1;
    bool ascending = true;
    for (const line *l = lines; l < lines + line_count; l++) {
        for (int64_t k = 0; k < l->length; k++) {
            int32_t other = l->vertex_of ? l->vertex_of[l->index[k]] : l->index[k];
            list[count] = other;
            count +=
                other != vertex && other != previous && (!stage || stage[other] == stage[vertex]);
            ascending &= other >= previous;
            previous = other;
        }
    }
    if (ascending)
        return count;
    nz_sort_indices(list, count);
    return drop_repeats(list, count);
}

/* Each part of the vertices packs its lists into its own stretch of a loose array, because their
 * lengths are known only afterwards. */
static nz_status connect(nz_context *ctx, nz_pool *pool, const nz_problem *problem, nz_quotient *q)
{
    int32_t n = q->graph.n;
    int threads = nz_team(ctx, problem->a.start[problem->a.rows]);
    int parts = threads == 1 ? 1 : PARTS;
    int64_t stretch[PARTS + 1];
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < parts; part++) {
        int64_t bound = 0;
        int32_t end = nz_part_start(n, part + 1, parts);
        for (int32_t v = nz_part_start(n, part, parts); v < end; v++)
            bound += degree_bound(problem, q, v);
        stretch[part] = bound;
    }
    nz_prefix_sums(stretch, parts);
    int64_t *start = nz_take(ctx, pool, (int64_t)n + 1, sizeof *start);
    int32_t *loose = nz_take(ctx, pool, stretch[parts], sizeof *loose);
    if (pool->failed)
        return nz_out_of_memory(ctx);
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < parts; part++) {
        int32_t *list = loose + stretch[part], end = nz_part_start(n, part + 1, parts);
        for (int32_t v = nz_part_start(n, part, parts); v < end; v++)
            list += start[v] = list_neighbours(problem, q, v, list);
    }
    nz_prefix_sums(start, n);
    q->graph.start = start;
    q->graph.adjacent = loose;
    if (parts == 1)
        return NZ_OK;

    int32_t *adjacent = nz_take(ctx, pool, start[n], sizeof *adjacent);
    if (!adjacent)
        return nz_out_of_memory(ctx);
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < parts; part++) {
        int64_t begin = start[nz_part_start(n, part, parts)];
        int64_t end = start[nz_part_start(n, part + 1, parts)];
        memcpy(adjacent + begin, loose + stretch[part], (size_t)(end - begin) * sizeof *loose);
    }
    q->graph.adjacent = adjacent;
    return NZ_OK;
}

nz_status nz_quotient_create(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                             bool merge_twins, nz_quotient *out)
{
    merge_twins &= nz_problem_is_symmetric(problem);
    RETURN_IF_FAILED(group_unknowns(ctx, pool, problem, merge_twins, out));
    return connect(ctx, pool, problem, out);
}
