/* Single levels would scatter a thread over memory and make it wait at every step. So rows are cut
 * into chunks of consecutive ones, and each chunk into bands of consecutive levels. These tiles
 * depend only on tiles of earlier chunks or bands, and are ordered in stages, as rows are in
 * levels. Tiles are as large as the threads allow, since unknowns are slow to pass between them.
 *
 * A row is here a row of cells, and is known by its place in the order of elimination. */
#include "cpu/triangular/schedule.h"

#include "core/parallel.h"
#include "core/scalar.h"

#include <string.h>

enum { TASK_WORK = 1024, STAGE_WORK = 1500, BANDS_PER_THREAD = 4 };

/* A row's level exceeds that of a row that it needs by their distance, up to this. So the bands of
 * a grid hold whole lines. */
enum { FAR = 16 };

typedef struct {
    const nz_counted_triangle *t;
    int32_t rows;
    int32_t *level, *stage, levels;
    int32_t chunk_rows, band_levels, stages;
    int32_t *band_stage; /* within the present chunk; otherwise zeros */
} tiling;

/* The most, over the rows that one needs, of their entry in `depth` plus their distance up to
 * `far`.
 */
static inline int32_t deepest_needed(const tiling *g, int32_t place, const int32_t *depth,
                                     int32_t far)
{
    const nz_counted_triangle *t = g->t;
    const nz_blocks blocks = t->a->blocks;
    const int32_t i = nz_mirrored(place * blocks.rows, t->rows, t->upper);
    const int64_t edge = nz_edge_cell(t->a, i, t->upper), step = t->upper ? -1 : 1;
    const int32_t *col = t->a->csr.col;
    int32_t most = 0;
    if (blocks.rows == blocks.cols) {
        const int32_t cells = blocks.rows > 1 ? t->count[i] / blocks.rows : t->count[i];
        for (int64_t e = 0; e < cells; e++) {
            const int32_t needed = nz_mirrored(col[edge + e * step], g->rows, t->upper);
            most = NZ_MAX(most, depth[needed] + NZ_MIN(place - needed, far));
        }
        return most;
    }
    for (int32_t e = 0; e < t->count[i]; e++) {
        const int32_t j = nz_half_entry_col(t->a, nz_half_entry_at(blocks, edge, e, t->upper));
        const int32_t needed = nz_mirrored(j / blocks.rows, g->rows, t->upper);
        most = NZ_MAX(most, depth[needed] + NZ_MIN(place - needed, far));
    }
    return most;
}

/* No level exceeds its row's place. */
static void find_levels(tiling *g)
{
    for (int32_t place = 0; place < g->rows; place++) {
        g->level[place] = deepest_needed(g, place, g->level, FAR);
        g->levels = NZ_MAX(g->levels, g->level[place] + 1);
    }
}

static void stage_chunk(tiling *g, int32_t begin, int32_t end)
{
    int32_t lowest = INT32_MAX, highest = 0;
    for (int32_t place = begin; place < end; place++) {
        const int32_t band = g->level[place] / g->band_levels;
        const int32_t stage = deepest_needed(g, place, g->stage, 0) + 1;
        g->stage[place] = 0;
        g->band_stage[band] = NZ_MAX(g->band_stage[band], stage);
        lowest = NZ_MIN(lowest, band), highest = NZ_MAX(highest, band);
    }
    int32_t stage = 0;
    for (int32_t band = lowest; band <= highest; band++)
        if (g->band_stage[band])
            stage = g->band_stage[band] = NZ_MAX(g->band_stage[band], stage + 1);
    g->stages = NZ_MAX(g->stages, stage);
    for (int32_t place = begin; place < end; place++)
        g->stage[place] = g->band_stage[g->level[place] / g->band_levels];
    memset(g->band_stage + lowest, 0, (highest - lowest + 1) * sizeof *g->band_stage);
}

/* A stable sort of the rows of scalars. Stage s then ends at stage_end[s], which starts as zeros.
 */
static void sort_by_stage(const tiling *g, int64_t *stage_end, int32_t *order)
{
    const nz_counted_triangle *t = g->t;
    const int32_t height = t->a->blocks.rows;
    for (int32_t place = 0; place < g->rows; place++)
        stage_end[g->stage[place]] += height;
    nz_prefix_sums(stage_end, g->stages + 1);
    for (int32_t place = 0; place < g->rows; place++)
        for (int32_t k = 0; k < height; k++)
            order[stage_end[g->stage[place]]++] =
                nz_mirrored(place * height + k, t->rows, t->upper);
}

static int32_t chunk_at(const tiling *g, const nz_row_schedule *plan, int32_t k)
{
    const nz_counted_triangle *t = g->t;
    return nz_mirrored(plan->order[k], t->rows, t->upper) / (g->chunk_rows * t->a->blocks.rows);
}

/* Cuts order[begin..end), a stage, into tasks between its tiles, and gives the work of the largest.
 * Of the stage before, from task `after` on, a task needs only chunks up to its own. */
static int64_t cut_stage(const tiling *g, int32_t begin, int32_t end, int32_t after, int threads,
                         nz_row_schedule *plan)
{
    const int32_t first = plan->task_count;
    int64_t work = 0, total = 0, largest = 0;
    for (int32_t k = begin; k < end; k++) {
        work += NZ_ROW_WORK + g->t->count[plan->order[k]];
        if (k + 1 < end && (work < TASK_WORK || chunk_at(g, plan, k) == chunk_at(g, plan, k + 1)))
            continue;
        while (after < first &&
               chunk_at(g, plan, nz_task_begin(plan, after)) <= chunk_at(g, plan, k))
            after++;
        plan->tasks[plan->task_count++] = (nz_row_task){k + 1, .after = after};
        largest = NZ_MAX(largest, work);
        total += work;
        work = 0;
    }
    return NZ_MAX(largest, total / threads);
}

/* Gives about the work along the longest path. */
static int64_t cut_tasks(const tiling *g, const int64_t *stage_end, int threads,
                         nz_row_schedule *plan)
{
    int64_t span = 1;
    for (int32_t stage = 1, previous = 0; stage <= g->stages; stage++) {
        const int32_t first = plan->task_count;
        span += STAGE_WORK + cut_stage(g, (int32_t)stage_end[stage - 1], (int32_t)stage_end[stage],
                                       previous, threads, plan);
        previous = first;
    }
    return span;
}

double nz_find_tiles(nz_context *ctx, const nz_counted_triangle *t, nz_pool *pool,
                     nz_row_schedule *plan)
{
    nz_pool temporary = {0};
    double gain = 0;
    const int64_t bands = BANDS_PER_THREAD * (int64_t)ctx->threads;
    const int64_t chunks = 2 * bands * ctx->threads; /* as measured with 2 threads and with 16 */
    tiling g = {t, .rows = t->a->csr.rows};
    g.level = nz_take(ctx, &temporary, g.rows, sizeof *g.level);
    g.stage = nz_take(ctx, &temporary, g.rows, sizeof *g.stage);
    g.band_stage = nz_take_zero(ctx, &temporary, bands, sizeof *g.band_stage);
    if (temporary.failed)
        goto done;
    find_levels(&g);
    g.chunk_rows = (int32_t)nz_ceil_div(g.rows, chunks);
    g.band_levels = (int32_t)nz_ceil_div(g.levels, bands);
    for (int64_t begin = 0; begin < g.rows; begin += g.chunk_rows)
        stage_chunk(&g, (int32_t)begin, (int32_t)NZ_MIN(begin + g.chunk_rows, g.rows));

    int64_t *stage_end = nz_take_zero(ctx, &temporary, g.stages + 2, sizeof *stage_end);
    plan->order = nz_take(ctx, pool, t->rows, sizeof *plan->order);
    plan->tasks = nz_take(ctx, pool, t->work / TASK_WORK + g.stages, sizeof *plan->tasks);
    if (temporary.failed || pool->failed)
        goto done;
    sort_by_stage(&g, stage_end, plan->order);
    gain = (double)t->work / (double)cut_tasks(&g, stage_end, ctx->threads, plan);
    plan->threads = (int)(2 * gain);
done:
    nz_pool_free(&temporary);
    return gain;
}
