#include "cpu/algebra/script.h"

#include "core/parallel.h"
#include "core/scalar.h"
#include "cpu/algebra/product.h"
#include "cpu/isa.h"

#include <string.h>

enum { MOST_STEPS = 4096, LEAST_WORK = 10000 };

typedef struct {
    const nz_csr *a, *b, *c;
    int32_t width;
    uint16_t *places; /* of the columns in a row of C; `width` for each thread */
    nz_product_script script;
} writer;

/* Whether the steps can address row i, and read a whole vector of B from any of its entries on. */
static bool is_in_reach(const writer *w, int32_t i)
{
    const nz_csr *a = w->a, *b = w->b, *c = w->c;
    const int64_t cells = c->start[i + 1] - c->start[i];
    if (cells == 0 || cells > NZ_SCRIPT_REACH * NZ_GROUP_CELLS ||
        a->start[i + 1] - a->start[i] > NZ_SCRIPT_REACH ||
        c->col[c->start[i + 1] - 1] - c->col[c->start[i]] >= w->width)
        return false;
    for (int64_t p = a->start[i]; p < a->start[i + 1]; p++) {
        const int64_t *row = b->start + a->col[p];
        if (row[1] - row[0] > NZ_SCRIPT_REACH || row[1] + NZ_GROUP_CELLS > b->start[b->rows])
            return false;
    }
    return true;
}

/* Returns their number, or 0 if they are too many or spare too little. */
static int find_steps(const writer *w, int32_t i, uint16_t *place, nz_product_step *steps)
{
    const nz_csr a = *w->a, b = *w->b, c = *w->c;
    const int64_t low = c.col[c.start[i]];
    for (int64_t q = c.start[i]; q < c.start[i + 1]; q++)
        place[c.col[q] - low] = (uint16_t)(q - c.start[i]);
    int count = 0, terms = 0;
    for (int64_t p = a.start[i], first = p, past = a.start[i + 1]; p < past; p++) {
        const int32_t *col = b.col + b.start[a.col[p]];
        const int length = (int)(b.start[a.col[p] + 1] - b.start[a.col[p]]);
        if (count + length > MOST_STEPS)
            return 0;
        unsigned cells = 0, previous = UINT16_MAX, from = 0;
        for (int k = 0; k < length; k++) {
            const unsigned at = place[col[k] - low], group = at / NZ_GROUP_CELLS;
            const unsigned same = -(unsigned)(group == previous);
            cells = (cells & same) | 1U << at % NZ_GROUP_CELLS;
            from = (from & same) | (k & ~same);
            count += (int)(1 + same);
            steps[count - 1] = (nz_product_step){cells, previous = group, p - first, from};
        }
        terms += length;
    }
    return 4 * count > 3 * terms ? 0 : count;
}

static void count_steps(void *argument, int thread, int64_t begin, int64_t end)
{
    const writer *w = argument;
    nz_product_step steps[2][MOST_STEPS];
    for (int32_t i = (int32_t)begin; i < end; i++) {
        const int count =
            is_in_reach(w, i)
                ? find_steps(w, i, w->places + (int64_t)thread * w->width, steps[i % 2])
                : 0;
        const bool repeats = i > begin && count == w->script.count[i - 1] &&
                             !memcmp(steps[0], steps[1], count * sizeof **steps);
        w->script.count[i] = (uint16_t)count;
        w->script.start[i] = repeats ? 0 : count;
    }
}

/* Stable, so a cell's terms keep their order. */
static void sort_by_group(const nz_product_step *steps, int count, int groups,
                          nz_product_step *sorted)
{
    int64_t next[NZ_SCRIPT_REACH + 1];
    memset(next, 0, groups * sizeof *next);
    for (int k = 0; k < count; k++)
        next[steps[k].group]++;
    nz_prefix_sums(next, groups);
    for (int k = 0; k < count; k++)
        sorted[next[steps[k].group]++] = steps[k];
}

static void write_steps(void *argument, int thread, int64_t begin, int64_t end)
{
    const writer *w = argument;
    const int64_t *start = w->script.start;
    nz_product_step steps[MOST_STEPS];
    for (int32_t i = (int32_t)begin; i < end; i++) {
        if (start[i + 1] == start[i])
            continue;
        const int count = find_steps(w, i, w->places + (int64_t)thread * w->width, steps);
        const int64_t groups = nz_ceil_div(w->c->start[i + 1] - w->c->start[i], NZ_GROUP_CELLS);
        sort_by_group(steps, count, (int)groups, w->script.steps + start[i]);
    }
}

nz_status nz_cpu_rehearse_product(nz_context *ctx, const nz_terms *terms, const nz_rows *c,
                                  int64_t room, nz_pool *pool, const void **plan)
{
    const int32_t rows = c->csr.rows;
    const int64_t work = nz_product_work(terms);
    if (nz_widest_isa() != NZ_ISA_AVX512 || !nz_suits_script(terms) || work < LEAST_WORK)
        return NZ_OK;
    nz_pool temporary = {0}, made = {0};
    const nz_windows windows =
        nz_fit_windows(ctx, work, NZ_MIN(c->csr.cols, NZ_WIDEST_WINDOW), sizeof(uint16_t));
    writer w = {&terms->a.rows.csr, &terms->b.rows.csr, &c->csr, .width = windows.width};
    w.places = nz_take(ctx, &temporary, (int64_t)windows.threads * w.width, sizeof *w.places);
    nz_product_script *script = nz_take(ctx, &made, 1, sizeof *script);
    w.script.start = nz_take(ctx, &made, rows + 1, sizeof *script->start);
    w.script.count = nz_take(ctx, &made, rows, sizeof *script->count);
    if (temporary.failed || made.failed)
        goto done;
    (void)nz_share_rows(ctx, windows, rows, NULL, count_steps, &w);
    nz_prefix_sums(w.script.start, rows);
    const size_t bytes = w.script.start[rows] * sizeof *script->steps;
    if (bytes == 0 || bytes > nz_spare_bytes(ctx) ||
        (int64_t)(bytes + nz_pool_bytes(&made, NZ_CPU)) > room ||
        !(w.script.steps = nz_take(ctx, &made, w.script.start[rows], sizeof *script->steps)))
        goto done;
    (void)nz_share_rows(ctx, windows, rows, NULL, write_steps, &w);
    *script = w.script;
    *plan = script;
    nz_pool_absorb(pool, &made);
done:
    nz_pool_free(&temporary);
    nz_pool_free(&made);
    return NZ_OK;
}
