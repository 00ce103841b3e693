/* Scalings, as the duals of the assignment problem. Each sweep computes one side from the other or
 * from a copy, so its lines are independent. */
#include "analysis/assignment.h"

#include "core/half.h"
#include "core/scalar.h"

#include <stdlib.h>
#include <string.h>

enum { BALANCING_SWEEPS = 30, CENTRING_SWEEPS = 4, EQUILIBRATING_SWEEPS = 14 };

#define EMPTY INT64_MAX

/* The largest dual that leaves none of the line's slacks negative; `skip` is an index to ignore. */
static inline int64_t dual_limit(const nz_side *side, const nz_side *other, int32_t i, int32_t skip)
{
    int64_t limit = EMPTY;
    for (int64_t k = side->lines.start[i]; k < side->lines.start[i + 1]; k++) {
        int32_t j = side->lines.col[k];
        int64_t room = side->cost[k] - other->dual[j];
        limit = side->cost[k] != NZ_NO_ENTRY && j != skip && room < limit ? room : limit;
    }
    return limit;
}

/* A float's bits are nearly its logarithm. */
enum { ONE_BITS = 127 << 23, COST_SHIFT = 23 - NZ_OCTAVE_BITS };

static float magnitude_of(int64_t slack)
{
    int64_t bounded = NZ_MAX(-64 * NZ_OCTAVE, NZ_MIN(slack, 120 * NZ_OCTAVE));
    return nz_bits_float((uint32_t)(ONE_BITS - (int32_t)bounded * (1 << COST_SHIFT)));
}

static int32_t logarithm_of(float magnitude)
{
    int32_t bits = (int32_t)nz_float_bits(magnitude);
    return (bits - ONE_BITS + (1 << COST_SHIFT) / 2) >> COST_SHIFT;
}

/* A pass that sets one side's duals. */
typedef struct {
    nz_side side, other;
    _Atomic int64_t moved; /* their total distance from the goal */
} sweep;

static int64_t run_sweep(const nz_assignment *p, nz_part_body *body, bool rows)
{
    sweep s = {rows ? p->rows : p->cols, rows ? p->cols : p->rows, 0};
    nz_for_lines(p, body, &s);
    return s.moved;
}

/* Rows, and then columns; gives how far those moved. */
static int64_t sweep_both_sides(const nz_assignment *p, nz_part_body *body)
{
    run_sweep(p, body, true);
    return run_sweep(p, body, false);
}

/* Makes the largest magnitude in each line 1. */
static void tighten(void *job, nz_part lines)
{
    const nz_side side = ((sweep *)job)->side, other = ((sweep *)job)->other;
    for (int32_t i = lines.begin; i < lines.end; i++) {
        int64_t limit = dual_limit(&side, &other, i, -1);
        side.dual[i] = limit == EMPTY ? 0 : limit;
    }
}

/* Moves each line's sum of magnitudes to 1 and, as in over-relaxation, a little past it. */
static void balance(void *job, nz_part lines)
{
    sweep *s = job;
    const nz_side side = s->side, other = s->other;
    int64_t moved = 0;
    for (int32_t i = lines.begin; i < lines.end; i++) {
        float sum = 0;
        for (int64_t k = side.lines.start[i]; k < side.lines.start[i + 1]; k++)
            sum += magnitude_of(side.cost[k] - side.dual[i] - other.dual[side.lines.col[k]]);
        int32_t step = sum > 0x1p-100F ? logarithm_of(sum) : 0; /* less is stored zeros */
        side.dual[i] -= step + NZ_MAX(-2 * NZ_OCTAVE, NZ_MIN(step / 2, 2 * NZ_OCTAVE));
        moved += abs(step);
    }
    s->moved += moved;
}

/* Sinkhorn's iteration. Its limit does not depend on the units of rows and columns, and tends to
 * make each matched entry the largest of its row and column, so that few searches remain.
 * Without a perfect matching there is no limit, and the steps stay at a small size. */
void nz_guess_duals(const nz_assignment *p)
{
    memset(p->cols.dual, 0, (size_t)p->n * sizeof *p->cols.dual);
    sweep_both_sides(p, tighten);
    int64_t octave_each = (int64_t)p->n * NZ_OCTAVE, before = INT64_MAX;
    for (int round = 0; round < BALANCING_SWEEPS; round++) {
        int64_t moved = sweep_both_sides(p, balance);
        bool stalled = moved < octave_each && moved > before - before / 16;
        if (moved < octave_each / 8 || stalled)
            break;
        before = moved;
    }
    sweep_both_sides(p, tighten);
}

/* The least slack of a line's unmatched entries. More than a few octaves are of no use, and
 * seeking them would drive the scales of a reducible matrix apart. */
static int64_t useful_slack(const nz_side *side, const nz_side *other, int32_t i)
{
    int64_t limit = dual_limit(side, other, i, side->mate[i]);
    return NZ_MIN(limit, side->dual[i] + 3 * NZ_OCTAVE) - side->dual[i];
}

typedef struct {
    nz_assignment p;
    int8_t *row_slack, *col_slack;
    _Atomic bool moved;
} centring;

static void measure_slack(void *job, nz_part lines)
{
    const centring *c = job;
    const nz_assignment p = c->p;
    for (int32_t i = lines.begin; i < lines.end; i++) {
        c->row_slack[i] = (int8_t)useful_slack(&p.rows, &p.cols, i);
        c->col_slack[i] = (int8_t)useful_slack(&p.cols, &p.rows, i);
    }
}

static void trade_slack(void *job, nz_part lines)
{
    centring *c = job;
    const nz_assignment p = c->p;
    bool moved = false;
    for (int32_t i = lines.begin; i < lines.end; i++) {
        int step = (c->row_slack[i] - c->col_slack[p.rows.mate[i]]) * 3 / 8;
        p.rows.dual[i] += step;
        p.cols.dual[i] -= (c->row_slack[p.cols.mate[i]] - c->col_slack[i]) * 3 / 8;
        moved |= step != 0;
    }
    if (moved)
        c->moved = true;
}

/* Osborne's balancing: each matched row and column trade slack. Neither gives up half of its
 * least, so all may move at once. */
nz_status nz_centre_duals(nz_context *ctx, const nz_assignment *p)
{
    int8_t *slack = nz_alloc(ctx, 2 * (int64_t)p->n, sizeof *slack);
    if (!slack)
        return nz_out_of_memory(ctx);
    centring c = {*p, slack, slack + p->n, true};
    for (int round = 0; round < CENTRING_SWEEPS && c.moved; round++) {
        c.moved = false;
        nz_for_lines(p, measure_slack, &c);
        nz_for_lines(p, trade_slack, &c);
    }
    nz_free(slack);
    return NZ_OK;
}

int64_t nz_share_duals_evenly(const nz_assignment *p)
{
    int64_t *rows = p->rows.dual, *cols = p->cols.dual, low = 0, high = 0;
    for (int32_t i = 0; i < p->n; i++) {
        low = NZ_MIN(i ? low : rows[i], NZ_MIN(rows[i], -cols[i]));
        high = NZ_MAX(i ? high : rows[i], NZ_MAX(rows[i], -cols[i]));
    }
    int64_t middle = (low + high) / 2;
    for (int32_t i = 0; middle != 0 && i < p->n; i++) {
        rows[i] -= middle;
        cols[i] += middle;
    }
    return (high - low + 1) / 2;
}

static int64_t halfway_to_limit(const nz_side *side, const nz_side *other, int32_t i)
{
    int64_t limit = dual_limit(side, other, i, -1);
    return limit == EMPTY ? 0 : (side->dual[i] + limit) / 2;
}

typedef struct {
    nz_assignment from, to; /* differ in their duals */
    _Atomic bool moved;
} equilibration;

static void step_halfway(void *job, nz_part lines)
{
    equilibration *e = job;
    const nz_assignment from = e->from, to = e->to;
    bool moved = false;
    for (int32_t i = lines.begin; i < lines.end; i++) {
        int64_t row = halfway_to_limit(&from.rows, &from.cols, i);
        int64_t col = from.symmetric ? row : halfway_to_limit(&from.cols, &from.rows, i);
        moved |= row != from.rows.dual[i] || col != from.cols.dual[i];
        to.rows.dual[i] = row;
        to.cols.dual[i] = col;
    }
    if (moved)
        e->moved = true;
}

/* Ruiz's iteration (2001), which halves the distance from its goal in each sweep. The sweeps go to
 * and fro between the duals and a copy: there is an even number, or the two have become equal. */
nz_status nz_equilibrate_duals(nz_context *ctx, const nz_assignment *p)
{
    int64_t *spare = nz_alloc(ctx, 2 * (int64_t)p->n, sizeof *spare);
    if (!spare)
        return nz_out_of_memory(ctx);
    nz_assignment copy = *p;
    copy.rows.dual = spare;
    copy.cols.dual = spare + p->n;
    memset(p->rows.dual, 0, (size_t)p->n * sizeof *spare);
    memset(p->cols.dual, 0, (size_t)p->n * sizeof *spare);
    for (int round = 0; round < EQUILIBRATING_SWEEPS; round++) {
        equilibration e = {round % 2 ? copy : *p, round % 2 ? *p : copy, false};
        nz_for_lines(p, step_halfway, &e);
        if (!e.moved)
            break;
    }
    nz_free(spare);
    return NZ_OK;
}
