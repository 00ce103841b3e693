/* Finds the exact structure of the factors, by eliminating on sets. */
#include "analysis/exact.h"

#include <string.h>

static void list_entries(const nz_csr *a, const nz_symbolic *symbolic, const int32_t *position,
                         nz_exact *exact)
{
    int32_t count = 0;
    for (int32_t p = 0; p < exact->n; p++) {
        int32_t i = symbolic->row_order[p];
        exact->entries.start[p] = count;
        for (int64_t e = a->start[i]; e < a->start[i + 1]; e++) {
            if (exact->kind == NZ_KIND_LU || position[a->col[e]] >= p) {
                exact->entries.col[count] = position[a->col[e]];
                exact->source[count++] = (int32_t)e;
            }
        }
    }
    exact->entries.start[exact->n] = count;
}

typedef struct {
    const nz_context *ctx;
    nz_pool *scratch;
    nz_exact_rows *rows;
    int32_t count, room;
} growing_rows;

static void append(growing_rows *to, int32_t col)
{
    if (to->count == to->room) {
        int32_t *larger = nz_take(to->ctx, to->scratch, 2 * (int64_t)to->room + 256, sizeof col);
        if (!larger)
            return;
        to->rows->col = to->count ? memcpy(larger, to->rows->col, to->count * sizeof col) : larger;
        to->room = 2 * to->room + 256;
    }
    to->rows->col[to->count++] = col;
}

static void add_to_set(uint64_t *set, int32_t k)
{
    set[k / 64] |= (uint64_t)1 << k % 64;
}

static void add_row(const nz_exact *exact, const nz_csr *a, int32_t i, const int32_t *position,
                    uint64_t *set)
{
    for (int64_t e = a->start[i]; e < a->start[i + 1]; e++) {
        add_to_set(set, position[a->col[e]]);
        add_to_set(set, nz_mate_of(exact, position[a->col[e]]));
    }
}

/* `set` has row p of B, and is left empty. Fill lies to the right of its cause, so one pass in
 * ascending order meets it all. Row k of U is read only up to `past[k]`, since once it has reached
 * a later row, that one stands for its rest (Eisenstat and Liu, 1992). */
static void eliminate_row(const nz_exact *exact, int32_t p, int32_t stage_begin, uint64_t *set,
                          int32_t *past, growing_rows *lower, growing_rows *upper)
{
    for (int32_t word = 0; word <= exact->n / 64; word++) {
        for (; set[word]; set[word] &= set[word] - 1) {
            int32_t k = 64 * word + __builtin_ctzll(set[word]);
            if (k != p && k != nz_mate_of(exact, p))
                append(k < p ? lower : upper, k);
            if (k < stage_begin || k >= p)
                continue;
            for (int32_t f = exact->upper.start[k], end = past[k]; f < end; f++) {
                add_to_set(set, exact->upper.col[f]);
                if (exact->upper.col[f] == p && nz_mate_of(exact, p) <= p)
                    past[k] = f + 1;
            }
        }
    }
    exact->lower.start[p + 1] = lower->count;
    exact->upper.start[p + 1] = past[p] = upper->count;
}

static void keep_columns(const nz_context *ctx, nz_exact *exact, const growing_rows *rows)
{
    int32_t *col = nz_take(ctx, &exact->pool, rows->count, sizeof *col);
    if (col && rows->count)
        memcpy(col, rows->rows->col, rows->count * sizeof *col);
    rows->rows->col = col;
}

static void find_structure(const nz_context *ctx, const nz_csr *a, const nz_symbolic *symbolic,
                           const int32_t *position, nz_pool *scratch, nz_exact *exact)
{
    uint64_t *set = nz_take_zero(ctx, scratch, exact->n / 64 + 1, sizeof *set);
    int32_t *past = nz_take(ctx, scratch, exact->n, sizeof *past);
    growing_rows lower = {ctx, scratch, .rows = &exact->lower},
                 upper = {ctx, scratch, .rows = &exact->upper};
    for (int32_t stage = 0, p = 0; p < exact->n && !scratch->failed; p++) {
        while (p == exact->stage_start[stage + 1])
            stage++;
        add_row(exact, a, symbolic->row_order[p], position, set);
        add_row(exact, a, symbolic->row_order[nz_mate_of(exact, p)], position, set);
        eliminate_row(exact, p, exact->stage_start[stage], set, past, &lower, &upper);
    }
    keep_columns(ctx, exact, &lower);
    keep_columns(ctx, exact, &upper);
}

/* `next` is room for n places. */
static void find_mirrors(const nz_context *ctx, int32_t *next, nz_exact *exact)
{
    int32_t count = exact->lower.start[exact->n];
    exact->mirror = nz_take(ctx, &exact->pool, count, sizeof *exact->mirror);
    memcpy(next, exact->upper.start, exact->n * sizeof *next);
    for (int32_t e = 0; exact->mirror && e < count; e++)
        exact->mirror[e] = next[exact->lower.col[e]]++;
}

static void fill_in(const nz_context *ctx, const nz_csr *a, const nz_symbolic *symbolic,
                    nz_pool *scratch, nz_exact *exact)
{
    int64_t n = exact->n, nnz = a->start[n];
    nz_pool *pool = &exact->pool;
    int32_t *position = nz_take(ctx, scratch, n, sizeof *position);
    exact->stage_start = nz_take(ctx, pool, exact->stages + 1, sizeof(int32_t));
    exact->entries.start = nz_take(ctx, pool, n + 1, sizeof(int32_t));
    exact->entries.col = nz_take(ctx, pool, nnz, sizeof(int32_t));
    exact->source = nz_take(ctx, pool, nnz, sizeof(int32_t));
    exact->lower.start = nz_take_zero(ctx, pool, n + 1, sizeof(int32_t));
    exact->upper.start = nz_take_zero(ctx, pool, n + 1, sizeof(int32_t));
    if (symbolic->paired && nz_takes_pairs(exact->kind))
        exact->mate = nz_take(ctx, pool, n, sizeof *exact->mate);
    if (pool->failed || scratch->failed)
        return;
    for (int32_t p = 0; p < n && symbolic->paired && exact->mate; p++)
        exact->mate[p] = (int8_t)(symbolic->paired[p] - (p > 0 && symbolic->paired[p - 1]));
    for (int32_t p = 0; p < n; p++)
        position[symbolic->col_order[p]] = p;
    for (int32_t stage = 0; stage <= exact->stages; stage++)
        exact->stage_start[stage] = symbolic->pivot_start[symbolic->stage_start[stage]];
    list_entries(a, symbolic, position, exact);
    find_structure(ctx, a, symbolic, position, scratch, exact);
    if (exact->kind != NZ_KIND_LU && !pool->failed && !scratch->failed)
        find_mirrors(ctx, position, exact);
}

nz_status nz_find_exact(nz_context *ctx, const nz_csr *a, const nz_symbolic *symbolic, nz_kind kind,
                        nz_exact *out)
{
    nz_pool scratch = {0};
    *out = (nz_exact){.kind = kind,
                      .n = symbolic->n,
                      .entries_of_a = (int32_t)a->start[a->rows],
                      .stages = symbolic->stages};
    fill_in(ctx, a, symbolic, &scratch, out);
    bool failed = scratch.failed || out->pool.failed;
    nz_pool_free(&scratch);
    if (!failed)
        return NZ_OK;
    nz_pool_free(&out->pool);
    return nz_out_of_memory(ctx);
}
