/* Adds to a pattern the cells that make it symmetric, or that hold its diagonal. */
#include "core/parallel.h"
#include "core/scalar.h"
#include "matrix/pattern.h"

typedef struct {
    nz_structure from;
    bool transpose, diagonal;
    int64_t *start;
    int32_t *col; /* NULL while counting */
    /* The new map: its starts if the old one has starts, and else its sources. */
    int64_t *mapped;
} completion;

/* What the new map says of a cell that stands at place p of the old pattern, or just before it. */
static int64_t map_cell(const nz_entry_map *map, int64_t p, bool stored)
{
    if (map->start)
        return map->start[p];
    if (!stored)
        return NZ_NO_SOURCE;
    return map->source ? map->source[p] : 2 * p;
}

/* Merges row i, column i and the diagonal entry, from place `cell` on. Returns the next place. */
static int64_t complete_row(const completion *job, int32_t i, int64_t cell)
{
    const nz_csr *a = &job->from.csr, *t = &job->from.transposed;
    int64_t p = a->start[i], q = job->transpose ? t->start[i] : 0;
    int64_t q_end = job->transpose ? t->start[i + 1] : 0;
    int32_t diagonal = job->diagonal ? i : INT32_MAX;
    for (;; cell++) {
        int32_t in_row = p < a->start[i + 1] ? a->col[p] : INT32_MAX;
        int32_t in_column = q < q_end ? t->col[q] : INT32_MAX;
        int32_t j = NZ_MIN(NZ_MIN(in_row, in_column), diagonal);
        if (j == INT32_MAX)
            return cell;
        if (job->col) {
            job->col[cell] = j;
            job->mapped[cell] = map_cell(&job->from.map, p, j == in_row);
        }
        p += j == in_row;
        q += j == in_column;
        if (j == diagonal)
            diagonal = INT32_MAX;
    }
}

static void complete_rows(void *argument, int64_t begin, int64_t end)
{
    const completion *job = argument;
    for (int32_t i = (int32_t)begin; i < end; i++) {
        if (job->col)
            complete_row(job, i, job->start[i]);
        else
            job->start[i] = complete_row(job, i, 0);
    }
}

static nz_status fill(nz_context *ctx, completion *job, nz_pattern *made)
{
    const nz_entry_map *old = &job->from.map;
    int32_t n = job->from.csr.rows;
    int64_t cells = job->start[n], sources = old->start ? old->start[old->cells] : 0;
    job->col = nz_take(ctx, &made->pool, cells, sizeof *job->col);
    job->mapped = nz_take(ctx, &made->pool, cells + 1, sizeof *job->mapped);
    int64_t *source = nz_take(ctx, &made->pool, sources, sizeof *source);
    if (made->pool.failed)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, n, cells, complete_rows, job);
    job->mapped[cells] = sources;
    nz_rows rows = {{n, n, job->start, job->col}, {cells, NULL, job->mapped}, {1, 1, false}, 1};
    if (old->start) {
        rows.map.start = job->mapped;
        rows.map.source = memcpy(source, old->source, (size_t)sources * sizeof *source);
    }
    nz_pattern_settle(made, &rows, false);
    return NZ_OK;
}

nz_status nz_pattern_complete(nz_context *ctx, nz_pattern *pattern, bool transpose, bool diagonal,
                              nz_pattern **out)
{
    if (pattern->info.batch > 1)
        return nz_fail(ctx, NZ_ERR_SHAPE, "the pattern is a batch, where one is needed");
    completion job = {.transpose = transpose && !pattern->mirrored, .diagonal = diagonal};
    RETURN_IF_FAILED(nz_pattern_structure(ctx, pattern, NZ_CPU, job.transpose, &job.from));
    job.transpose = job.transpose && !nz_is_symmetric_structure(&job.from);
    if (!job.transpose && !diagonal) {
        *out = nz_pattern_share(pattern);
        return NZ_OK;
    }
    int32_t n = job.from.csr.rows;
    nz_status status;
    nz_pattern *made = nz_pattern_allocate(ctx, NZ_CPU);
    job.start = made ? nz_take(ctx, &made->pool, (int64_t)n + 1, sizeof *job.start) : NULL;
    TRY(job.start ? NZ_OK : nz_out_of_memory(ctx));
    nz_parallel_for(ctx, n, job.from.map.cells, complete_rows, &job);
    nz_prefix_sums(job.start, n);
    if (job.start[n] == job.from.map.cells) {
        *out = nz_pattern_share(pattern);
        goto done;
    }
    nz_rows rows;
    TRY(nz_pattern_rows(ctx, pattern, NZ_CPU, false, NZ_BY_SCALARS, &rows));
    job.from.map = rows.map;
    TRY(fill(ctx, &job, made));
    made->info.entries = pattern->info.entries;
    made->info.symmetry = pattern->info.symmetry;
    made->mirrored = pattern->mirrored;
    made->triangle = pattern->triangle;
    *out = made;
    made = NULL;
done:
    nz_pattern_destroy(made);
    return status;
}
