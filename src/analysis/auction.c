/* An auction (Bertsekas, 1988) with global updates (Goldberg and Kennedy, 1995). A free row takes
 * its best column, and lowers that column's dual until its second best is as good; the row that it
 * displaces bids next. A column's hops, a guess at the length of its path to a free column, break
 * ties, so that among equal entries this is push-relabel matching. Whenever the bids have taken
 * about as long as a search from the free columns would, that search sets all duals and hops
 * exactly. It ends any price war, and finds the rows that can never be matched.
 *
 * Its costs are the slacks that it was given, in whole octaves, so that near ties become ties. */
#include "analysis/assignment.h"

#include "analysis/paths.h"
#include "core/scalar.h"

/* More than any two costs differ by. */
enum { HIGHEST_BID = 1 << 16 };

typedef struct {
    const nz_assignment *given;
    nz_side rows, cols; /* with the given lines and mates */
    int32_t n;
    int32_t *hops;    /* of each column */
    int32_t *bidders; /* free rows */
    int32_t bidder_count;
    nz_paths paths;
} auction;

/* Gives the row that i displaces, or -1. */
static int32_t bid(const auction *a, int32_t i)
{
    const nz_side *rows = &a->rows, *cols = &a->cols;
    nz_path best = {NZ_UNREACHED, 0, -1}, second = best;
    for (int64_t k = rows->lines.start[i]; k < rows->lines.start[i + 1]; k++) {
        int32_t j = rows->lines.col[k];
        nz_path offer = {rows->cost[k] - cols->dual[j], a->hops[j], j};
        if (rows->cost[k] == NZ_NO_ENTRY || !nz_is_shorter(offer, second))
            continue;
        bool leads = nz_is_shorter(offer, best);
        second = leads ? best : offer;
        best = leads ? offer : best;
    }
    int32_t j = best.line;
    if (j < 0)
        return -1;
    rows->dual[i] = NZ_MIN(second.slack, best.slack + HIGHEST_BID);
    cols->dual[j] -= rows->dual[i] - best.slack;
    a->hops[j] = NZ_MIN(second.hops, a->n - 1) + 1;
    int32_t displaced = cols->mate[j];
    if (displaced >= 0)
        rows->mate[displaced] = -1;
    rows->mate[i] = j;
    cols->mate[j] = i;
    return displaced;
}

/* The bidders take turns until they have looked at `budget` entries. */
static void take_bids(auction *a, int64_t budget)
{
    const int64_t *start = a->rows.lines.start;
    while (a->bidder_count > 0 && budget > 0) {
        int32_t count = a->bidder_count;
        a->bidder_count = 0;
        for (int32_t k = 0; k < count; k++) {
            int32_t i = a->bidders[k], displaced = a->bidders[a->bidder_count] = bid(a, i);
            a->bidder_count += displaced >= 0;
            budget -= 1 + start[i + 1] - start[i];
        }
    }
}

/* Gives every row a path without slack to a free column, and dismisses the bidders that have none.
 */
static void update_globally(auction *a)
{
    nz_path *path = a->paths.best;
    for (int32_t i = 0; i < a->n; i++)
        path[i] = (nz_path){NZ_UNREACHED, 0, i};
    int64_t beyond = nz_shorten_paths(&a->cols, &a->rows, &a->paths) + HIGHEST_BID;
    for (int32_t i = 0; i < a->n; i++) {
        int32_t j = a->rows.mate[i];
        int64_t slack = NZ_MIN(path[i].slack, beyond);
        a->rows.dual[i] += slack;
        if (j >= 0) {
            a->cols.dual[j] -= slack;
            a->hops[j] = path[i].hops;
        }
    }
    int32_t count = a->bidder_count;
    a->bidder_count = 0;
    for (int32_t k = 0; k < count; k++)
        if (path[a->bidders[k]].slack != NZ_UNREACHED)
            a->bidders[a->bidder_count++] = a->bidders[k];
}

/* Bids overshoot. This raises the columns' duals back towards 0 as far as the matching allows,
 * which makes them the same whatever course the auction took. */
static void refund(const auction *a)
{
    nz_path *path = a->paths.best;
    for (int32_t j = 0; j < a->n; j++)
        path[j] = (nz_path){-a->cols.dual[j], 0, j};
    nz_shorten_paths(&a->rows, &a->cols, &a->paths);
    for (int32_t j = 0; j < a->n; j++) {
        a->cols.dual[j] += path[j].slack;
        a->rows.dual[a->cols.mate[j]] -= path[j].slack;
    }
}

/* Only the columns of a failed search have negative slack, and then the duals are of no use. */
static void coarsen_line(const nz_side *given, const nz_side *other, int32_t i, const nz_side *out)
{
    for (int64_t k = given->lines.start[i]; k < given->lines.start[i + 1]; k++) {
        int64_t slack = given->cost[k] - given->dual[i] - other->dual[given->lines.col[k]];
        int64_t octaves = NZ_MIN(NZ_MAX(slack, 0) / NZ_OCTAVE, NZ_NO_ENTRY - 1);
        out->cost[k] = (int16_t)(given->cost[k] == NZ_NO_ENTRY ? NZ_NO_ENTRY : octaves);
    }
    out->dual[i] = 0;
}

static void coarsen(void *job, nz_part lines)
{
    const auction *a = job;
    for (int32_t i = lines.begin; i < lines.end; i++) {
        coarsen_line(&a->given->rows, &a->given->cols, i, &a->rows);
        coarsen_line(&a->given->cols, &a->given->rows, i, &a->cols);
        a->hops[i] = a->cols.mate[i] >= 0;
    }
}

static void add_to_given_duals(void *job, nz_part lines)
{
    const auction *a = job;
    for (int32_t i = lines.begin; i < lines.end; i++) {
        int64_t row = a->rows.dual[i] * NZ_OCTAVE, col = a->cols.dual[i] * NZ_OCTAVE;
        a->given->rows.dual[i] += a->given->symmetric ? (row + col) / 2 : row;
        a->given->cols.dual[i] += a->given->symmetric ? (row + col) / 2 : col;
    }
}

static nz_status run(nz_context *ctx, auction *a)
{
    int64_t budget = (a->n + a->rows.lines.start[a->n]) / 2;
    for (int32_t i = 0; i < a->n; i++) {
        a->bidders[a->bidder_count] = i;
        a->bidder_count += a->rows.mate[i] < 0;
    }
    for (take_bids(a, budget); a->bidder_count > 0; take_bids(a, budget)) {
        RETURN_IF_FAILED(nz_progress(ctx, "matching", 1 - (double)a->bidder_count / a->n));
        update_globally(a);
    }
    return NZ_OK;
}

static nz_side take_side(const nz_context *ctx, nz_pool *pool, const nz_side *like)
{
    int32_t n = like->lines.rows;
    return (nz_side){like->lines, nz_take(ctx, pool, like->lines.start[n], sizeof(int16_t)),
                     nz_take(ctx, pool, n, sizeof(int64_t)), like->mate};
}

nz_status nz_match_by_auction(nz_context *ctx, const nz_assignment *p)
{
    nz_status status;
    nz_pool pool = {0};
    int32_t n = p->n;
    auction a = {
        p,
        take_side(ctx, &pool, &p->rows),
        take_side(ctx, &pool, &p->cols),
        n,
        .hops = nz_take(ctx, &pool, n, sizeof *a.hops),
        .bidders = nz_take(ctx, &pool, n, sizeof *a.bidders),
        .paths = {nz_take(ctx, &pool, n, sizeof(nz_path)), nz_take(ctx, &pool, n, sizeof(nz_path)),
                  nz_take(ctx, &pool, n + p->rows.lines.start[n], sizeof(nz_path))},
    };
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    nz_for_lines(p, coarsen, &a);
    TRY(run(ctx, &a));
    if (nz_count_matched(p) == n) {
        refund(&a);
        nz_for_lines(p, add_to_given_duals, &a);
    }
done:
    nz_pool_free(&pool);
    return status;
}
