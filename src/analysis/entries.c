/* Sorts the entries of A into the lists that the engines read. Each list takes, from row or column
 * p of B, the entries whose other position lies in one range. */
#include "analysis/fronts.h"

#include "analysis/transpose.h"

typedef enum { UPPER, LOWER, COUPLING, COUPLING_T } list_kind;

typedef struct {
    const nz_problem *problem;
    const nz_symbolic *symbolic;
    list_kind kind;
    const nz_csr *lines;     /* the rows or the columns of A */
    const int32_t *line_at;  /* each position */
    const int32_t *position; /* of each index within a line */
} selection;

typedef struct {
    uint32_t begin, length;
} range;

static bool contains(range r, int32_t position)
{
    return (uint32_t)position - r.begin < r.length;
}

static range wanted(const selection *s, int32_t p)
{
    const nz_problem *problem = s->problem;
    int32_t n = s->symbolic->n, stage_begin = 0, stage_end = n;
    if (problem->stage) {
        int32_t stage = problem->stage[s->symbolic->col_order[p]];
        stage_begin = problem->stage_first[stage];
        stage_end = problem->stage_first[stage + 1];
    }
    switch (s->kind) {
    case UPPER:
        return (range){(uint32_t)p, (uint32_t)(stage_end - p)};
    case LOWER:
        return (range){(uint32_t)p + 1, (uint32_t)(stage_end - p - 1)};
    case COUPLING:
        return (range){0, (uint32_t)stage_begin};
    default:
        return (range){(uint32_t)stage_end, (uint32_t)(n - stage_end)};
    }
}

static int64_t count_line(const selection *s, int32_t p)
{
    range r = wanted(s, p);
    int32_t line = s->line_at[p];
    int64_t count = 0;
    for (int64_t k = s->lines->start[line]; k < s->lines->start[line + 1]; k++)
        count += contains(r, s->position[s->lines->col[k]]);
    return count;
}

static void fill_line(const selection *s, int32_t p, const nz_entry_lists *lists)
{
    range r = wanted(s, p);
    int32_t line = s->line_at[p];
    const int32_t *col = s->lines->col;
    int64_t begin = lists->start[p], end = lists->start[p + 1];
    /* Without a branch: an entry that is not wanted is overwritten by the next. */
    for (int64_t k = s->lines->start[line], next = begin; next < end; k++) {
        int32_t q = s->position[col[k]];
        lists->index[next] = q;
        lists->source[next] = k;
        next += contains(r, q);
    }
    if (s->lines == &s->problem->transposed)
        for (int64_t k = begin; k < end; k++)
            lists->source[k] = nz_find_entry(&s->problem->a, col[lists->source[k]], line);
}

static nz_status make_lists(nz_context *ctx, const nz_problem *problem, const nz_layout *layout,
                            nz_symbolic *symbolic, list_kind kind, nz_entry_lists *lists)
{
    bool by_rows = kind == UPPER || kind == COUPLING;
    selection s = {problem,
                   symbolic,
                   kind,
                   by_rows ? &problem->a : &problem->transposed,
                   by_rows ? symbolic->row_order : symbolic->col_order,
                   by_rows ? layout->col_position : layout->row_position};
    int32_t n = symbolic->n;
    lists->start = nz_take(ctx, &symbolic->pool, (int64_t)n + 1, sizeof *lists->start);
    if (!lists->start)
        return nz_out_of_memory(ctx);
#pragma omp parallel for num_threads(nz_team(ctx, problem->a.start[n]))
    for (int32_t p = 0; p < n; p++)
        lists->start[p] = count_line(&s, p);

    nz_prefix_sums(lists->start, n);
    int64_t count = lists->start[n];
    lists->index = nz_take(ctx, &symbolic->pool, count, sizeof *lists->index);
    lists->source = nz_take(ctx, &symbolic->pool, count, sizeof *lists->source);
    if (symbolic->pool.failed)
        return nz_out_of_memory(ctx);
#pragma omp parallel for num_threads(nz_team(ctx, problem->a.start[n]))
    for (int32_t p = 0; p < n; p++)
        fill_line(&s, p, lists);
    return NZ_OK;
}

nz_status nz_list_entries(nz_context *ctx, const nz_problem *problem, const nz_layout *layout,
                          nz_symbolic *symbolic)
{
    nz_entry_lists *lists[] = {&symbolic->upper, &symbolic->lower, &symbolic->coupling,
                               &symbolic->coupling_t};
    list_kind last = problem->request->kind == NZ_KIND_LU ? LOWER : UPPER;
    if (problem->stage)
        last = COUPLING_T;
    for (list_kind kind = UPPER; kind <= last; kind++)
        RETURN_IF_FAILED(make_lists(ctx, problem, layout, symbolic, kind, lists[kind]));
    return NZ_OK;
}
