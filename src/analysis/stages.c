/* The irreducible blocks are the strongly connected components of the matched matrix (Tarjan,
 * 1972). A block's level is the length of the longest chain of blocks that it depends on. A stage
 * is one level, or several neighbouring ones where the engine limits the number of stages. */
#include "analysis/stages.h"

#include "core/scalar.h"

#include <string.h>

enum { UNSEEN = 0, FINISHED = INT32_MAX };

/* An unknown on the path of the depth-first search. */
typedef struct {
    int32_t unknown;
    int32_t scanned; /* entries of its row */
    int32_t number;  /* its place on the stack of open unknowns, from 1 */
    int32_t level;   /* the least that its block can have */
} step;

typedef struct {
    const nz_problem *problem;
    int32_t *low;   /* the least number that each unknown reaches, or UNSEEN or FINISHED */
    int32_t *level; /* -1 while the unknown is open */
    int32_t *open, opened;
    step *path;
    int32_t levels, merged;
} search;

static step enter(search *s, int32_t unknown)
{
    s->open[s->opened++] = unknown;
    s->low[unknown] = s->opened;
    s->level[unknown] = -1;
    return (step){unknown, 0, s->opened, 0};
}

/* Scans the step's row, up to an unknown that is not yet seen; gives that, or -1. */
static int32_t scan(search *s, step *at)
{
    const nz_csr *a = &s->problem->a;
    int32_t row = nz_row_of(s->problem, at->unknown);
    const int32_t *col = a->col + a->start[row];
    int32_t length = (int32_t)(a->start[row + 1] - a->start[row]), k = at->scanned;
    int32_t least = s->low[at->unknown], level = at->level;
    for (int32_t low; k < length && (low = s->low[col[k]]) != UNSEEN; k++) {
        level = NZ_MAX(level, s->level[col[k]] + 1);
        least = NZ_MIN(least, low);
    }
    s->low[at->unknown] = least;
    *at = (step){at->unknown, k, at->number, level};
    return k < length ? col[k] : -1;
}

static void finish_block(search *s, const step *root)
{
    for (; s->opened >= root->number; s->opened--) {
        int32_t unknown = s->open[s->opened - 1];
        s->low[unknown] = FINISHED;
        s->level[unknown] = root->level;
    }
    s->levels = NZ_MAX(s->levels, root->level + 1);
}

static void search_from(search *s, int32_t start)
{
    int32_t depth = 0;
    s->path[0] = enter(s, start);
    while (depth >= 0) {
        step *at = &s->path[depth];
        int32_t unseen = scan(s, at);
        if (unseen >= 0) {
            s->path[++depth] = enter(s, unseen);
            continue;
        }
        if (s->low[at->unknown] == at->number)
            finish_block(s, at);
        else
            at[-1].level = NZ_MAX(at[-1].level, at->level);
        depth--;
    }
}

/* Gives neighbouring levels one stage while their entries total at most `limit`; counts stages. */
static int32_t cut_levels(const int64_t *entries, int32_t levels, int64_t limit, int32_t *stage_of)
{
    int32_t stage = 0;
    int64_t load = 0;
    for (int32_t level = 0; level < levels; level++) {
        if (load > 0 && load + entries[level] > limit) {
            stage++;
            load = 0;
        }
        load += entries[level];
        stage_of[level] = stage;
    }
    return stage + 1;
}

/* Entries between the levels of one stage are factored, and may fill. So the stages that hold
 * several levels are made as small as they can be, which leaves a large block on its own. */
static nz_status merge_levels(nz_context *ctx, nz_pool *scratch, search *s, int32_t most)
{
    const nz_csr *a = &s->problem->a;
    int32_t *stage_of = s->open;
    int64_t *entries = nz_take_zero(ctx, scratch, s->levels, sizeof *entries);
    if (!entries)
        return nz_out_of_memory(ctx);
    for (int32_t j = 0; j < a->rows; j++) {
        int32_t row = nz_row_of(s->problem, j);
        entries[s->level[j]] += 1 + a->start[row + 1] - a->start[row];
    }
    int64_t too_small = 0, limit = a->start[a->rows] + a->rows;
    while (limit - too_small > 1) {
        int64_t middle = too_small + (limit - too_small) / 2;
        if (cut_levels(entries, s->levels, middle, stage_of) <= most)
            limit = middle;
        else
            too_small = middle;
    }
    int32_t levels = s->levels, *size = s->low;
    s->levels = cut_levels(entries, levels, limit, stage_of);
    memset(size, 0, (size_t)s->levels * sizeof *size);
    for (int32_t j = 0; j < a->rows; j++)
        size[s->level[j] = stage_of[s->level[j]]]++;
    for (int32_t level = 1; level < levels; level++)
        if (stage_of[level] == stage_of[level - 1])
            s->merged = NZ_MAX(s->merged, size[stage_of[level]]);
    return NZ_OK;
}

static nz_status publish(nz_context *ctx, nz_pool *pool, const search *s, nz_problem *problem)
{
    int32_t *first = nz_take_zero(ctx, pool, (int64_t)s->levels + 1, sizeof *first);
    if (!first)
        return nz_out_of_memory(ctx);
    for (int32_t j = 0; j < problem->a.rows; j++)
        first[s->level[j] + 1]++;
    for (int32_t stage = 0; stage < s->levels; stage++)
        first[stage + 1] += first[stage];
    problem->stages = s->levels;
    problem->stage = s->level;
    problem->stage_first = first;
    return NZ_OK;
}

nz_status nz_find_stages(nz_context *ctx, nz_pool *pool, int32_t most, nz_problem *problem)
{
    int32_t n = problem->a.rows;
    if (most <= 1 || nz_problem_is_symmetric(problem))
        return NZ_OK;

    nz_status status = NZ_OK;
    nz_pool scratch = {0};
    search s = {
        .problem = problem,
        .low = nz_take_zero(ctx, &scratch, n, sizeof *s.low),
        .level = nz_take(ctx, pool, n, sizeof *s.level),
        .open = nz_take(ctx, &scratch, n, sizeof *s.open),
        .path = nz_take(ctx, &scratch, n, sizeof *s.path),
    };
    if (scratch.failed || pool->failed)
        TRY(nz_out_of_memory(ctx));
    for (int32_t j = 0; j < n; j++)
        if (s.low[j] == UNSEEN)
            search_from(&s, j);
    problem->levels = s.levels;
    if (s.levels > most)
        TRY(merge_levels(ctx, &scratch, &s, most));
    problem->merged = s.merged;
    if (s.levels > 1)
        TRY(publish(ctx, pool, &s, problem));
done:
    nz_pool_free(&scratch);
    return status;
}
