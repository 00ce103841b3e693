/* Sorts the entries of A into the lists that the engines read. Each list takes, from row or column
 * p of B, the entries whose other position lies in one range. */
#include "analysis/fronts.h"

#include "core/parallel.h"

typedef enum { UPPER, LOWER, COUPLING, COUPLING_T } list_kind;

typedef struct {
    const nz_problem *problem;
    const nz_symbolic *symbolic;
    list_kind kind;
    const nz_csr *lines;     /* the rows or the columns of A */
    const int32_t *line_at;  /* each position */
    const int32_t *position; /* of each index within a line */
    int64_t *part_start;     /* in the lists */
    nz_entry_lists lists;
} selection;

typedef struct {
    uint32_t begin, length;
} range;

static bool contains(range r, int32_t position)
{
    return (uint32_t)position - r.begin < r.length;
}

static inline range wanted(const selection *s, int32_t p)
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

static void count_lines(void *job, nz_part positions)
{
    const selection *s = job;
    const nz_csr lines = *s->lines;
    int64_t count = 0;
    for (int32_t p = positions.begin; p < positions.end; p++) {
        range r = wanted(s, p);
        for (int64_t k = lines.start[s->line_at[p]]; k < lines.start[s->line_at[p] + 1]; k++)
            count += contains(r, s->position[lines.col[k]]);
    }
    s->part_start[positions.index] = count;
}

/* Turns places in the transpose into places in A. */
static void locate_sources(const selection *s, int64_t begin, int64_t end)
{
    const int64_t *row_start = s->problem->a.start;
    const int32_t *row = s->lines->col, *offset = s->problem->request->transpose.offset;
    int64_t *source = s->lists.source;
    for (int64_t k = begin; k < end; k++)
        source[k] = row_start[row[source[k]]] + offset[source[k]];
}

static void fill_lines(void *job, nz_part positions)
{
    const selection s = *(const selection *)job;
    const nz_csr lines = *s.lines;
    int64_t begin = s.part_start[positions.index], limit = s.part_start[positions.index + 1];
    int64_t next = begin;
    for (int32_t p = positions.begin; p < positions.end; p++) {
        range r = wanted(&s, p);
        int64_t k = lines.start[s.line_at[p]];
        int64_t end = r.length ? lines.start[s.line_at[p] + 1] : k;
        /* Without a branch: an entry that is not wanted is overwritten by the next. */
        for (; k < end && next < limit; k++) {
            int32_t q = s.lists.index[next] = s.position[lines.col[k]];
            s.lists.source[next] = k;
            next += contains(r, q);
        }
        s.lists.start[p + 1] = next;
    }
    if (s.lines == &s.problem->transposed)
        locate_sources(&s, begin, next);
}

/* Room for entries, from which lists are cut one after the other. */
typedef struct {
    int32_t *index;
    int64_t *source;
    int64_t left;
} store;

static store take_store(const nz_context *ctx, nz_pool *pool, int64_t entries)
{
    return (store){nz_take(ctx, pool, entries, sizeof(int32_t)),
                   nz_take(ctx, pool, entries, sizeof(int64_t)), entries};
}

static nz_status make_lists(nz_context *ctx, const nz_problem *problem, const nz_layout *layout,
                            nz_symbolic *symbolic, list_kind kind, store *room)
{
    bool by_rows = kind == UPPER || kind == COUPLING;
    int32_t n = symbolic->n;
    int parts = nz_threads_for(ctx, problem->a.start[n]);
    int64_t *start = nz_take(ctx, &symbolic->pool, (int64_t)n + parts + 2, sizeof *start);
    if (!start || symbolic->pool.failed)
        return nz_out_of_memory(ctx);
    selection s = {problem,
                   symbolic,
                   kind,
                   by_rows ? &problem->a : &problem->transposed,
                   by_rows ? symbolic->row_order : symbolic->col_order,
                   by_rows ? layout->col_position : layout->row_position,
                   start + n + 1,
                   {start, room->index, room->source}};
    if (parts > 1)
        nz_for_parts(parts, n, count_lines, &s);
    else
        s.part_start[0] = room->left; /* a part that has no successor needs no count */
    nz_prefix_sums(s.part_start, parts);
    start[0] = 0;
    nz_for_parts(parts, n, fill_lines, &s);

    nz_entry_lists *lists[] = {&symbolic->upper, &symbolic->lower, &symbolic->coupling,
                               &symbolic->coupling_t};
    *lists[kind] = s.lists;
    *room = (store){room->index + start[n], room->source + start[n], room->left - start[n]};
    return NZ_OK;
}

nz_status nz_list_entries(nz_context *ctx, const nz_problem *problem, const nz_layout *layout,
                          nz_symbolic *symbolic)
{
    int32_t n = symbolic->n;
    int64_t entries = problem->a.start[n];
    bool lu = problem->request->kind == NZ_KIND_LU;
    /* The first three kinds share all the entries out; a triangle has half, and the diagonal. */
    store room = take_store(ctx, &symbolic->pool, lu ? entries : (entries + n) / 2);
    list_kind last = problem->stage ? COUPLING : lu ? LOWER : UPPER;
    for (list_kind kind = UPPER; kind <= last; kind++)
        RETURN_IF_FAILED(make_lists(ctx, problem, layout, symbolic, kind, &room));
    if (!problem->stage)
        return NZ_OK;
    room = take_store(ctx, &symbolic->pool, symbolic->coupling.start[n]);
    return make_lists(ctx, problem, layout, symbolic, COUPLING_T, &room);
}
