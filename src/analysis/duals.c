/* Scalings, as the duals of the assignment problem. Each sweep computes one side from the other or
 * from a copy, so its lines are independent. */
#include "analysis/assignment.h"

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
    int32_t bits = ONE_BITS - (int32_t)bounded * (1 << COST_SHIFT);
    float magnitude;
    memcpy(&magnitude, &bits, sizeof bits);
    return magnitude;
}

static int32_t logarithm_of(float magnitude)
{
    int32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return (bits - ONE_BITS + (1 << COST_SHIFT) / 2) >> COST_SHIFT;
}

/* Makes the largest magnitude in each line 1. */
static void tighten(const nz_assignment *p, const nz_side *side, const nz_side *other)
{
#pragma omp parallel for num_threads(p->threads)
    for (int32_t i = 0; i < p->n; i++) {
        int64_t limit = dual_limit(side, other, i, -1);
        side->dual[i] = limit == EMPTY ? 0 : limit;
    }
}

/* Moves each line's sum of magnitudes to 1 and, as in over-relaxation, a little past it. Gives the
 * total distance. */
static int64_t balance(const nz_assignment *p, const nz_side *side, const nz_side *other)
{
    int64_t moved = 0;
#pragma omp parallel for num_threads(p->threads) reduction(+ : moved)
    for (int32_t i = 0; i < p->n; i++) {
        float sum = 0;
        for (int64_t k = side->lines.start[i]; k < side->lines.start[i + 1]; k++)
            sum += magnitude_of(side->cost[k] - side->dual[i] - other->dual[side->lines.col[k]]);
        int32_t step = sum > 0 ? logarithm_of(sum) : 0;
        side->dual[i] -= step + NZ_MAX(-2 * NZ_OCTAVE, NZ_MIN(step / 2, 2 * NZ_OCTAVE));
        moved += abs(step);
    }
    return moved;
}

/* Sinkhorn's iteration. Its limit does not depend on the units of rows and columns, and tends to
 * make each matched entry the largest of its row and column, so that few searches remain. */
void nz_guess_duals(const nz_assignment *p)
{
    memset(p->cols.dual, 0, (size_t)p->n * sizeof *p->cols.dual);
    tighten(p, &p->rows, &p->cols);
    tighten(p, &p->cols, &p->rows);
    for (int sweep = 0; sweep < BALANCING_SWEEPS; sweep++) {
        balance(p, &p->rows, &p->cols);
        if (balance(p, &p->cols, &p->rows) < (int64_t)p->n * NZ_OCTAVE / 8)
            break;
    }
    tighten(p, &p->rows, &p->cols);
    tighten(p, &p->cols, &p->rows);
}

/* The least slack of a line's unmatched entries. More than a few octaves are of no use, and
 * seeking them would drive the scales of a reducible matrix apart. */
static int64_t useful_slack(const nz_side *side, const nz_side *other, int32_t i)
{
    int64_t limit = dual_limit(side, other, i, side->mate[i]);
    return NZ_MIN(limit, side->dual[i] + 3 * NZ_OCTAVE) - side->dual[i];
}

/* Osborne's balancing: each matched row and column trade slack. Neither gives up half of its
 * least, so all may move at once. */
nz_status nz_centre_duals(nz_context *ctx, const nz_assignment *p)
{
    int8_t *step = nz_alloc(ctx, p->n, sizeof *step);
    if (!step)
        return nz_out_of_memory(ctx);
#pragma omp parallel num_threads(p->threads)
    for (int sweep = 0; sweep < CENTRING_SWEEPS; sweep++) {
#pragma omp for
        for (int32_t i = 0; i < p->n; i++) {
            int64_t surplus = useful_slack(&p->rows, &p->cols, i) -
                              useful_slack(&p->cols, &p->rows, p->rows.mate[i]);
            step[i] = (int8_t)(surplus * 3 / 8);
        }
#pragma omp for
        for (int32_t i = 0; i < p->n; i++) {
            p->rows.dual[i] += step[i];
            p->cols.dual[p->rows.mate[i]] -= step[i];
        }
    }
    nz_free(step);
    return NZ_OK;
}

static int64_t halfway_to_limit(const nz_side *side, const nz_side *other, int32_t i)
{
    int64_t limit = dual_limit(side, other, i, -1);
    return limit == EMPTY ? 0 : (side->dual[i] + limit) / 2;
}

/* Ruiz's iteration (2001), which halves the distance from its goal in each sweep. */
nz_status nz_equilibrate_duals(nz_context *ctx, const nz_assignment *p)
{
    int64_t(*next)[2] = nz_alloc_zero(ctx, p->n, sizeof *next);
    if (!next)
        return nz_out_of_memory(ctx);
#pragma omp parallel num_threads(p->threads)
    for (int sweep = 0; sweep <= EQUILIBRATING_SWEEPS; sweep++) {
#pragma omp for
        for (int32_t i = 0; i < p->n; i++) {
            p->rows.dual[i] = next[i][0];
            p->cols.dual[i] = next[i][1];
        }
#pragma omp for
        for (int32_t i = 0; i < p->n; i++) {
            next[i][0] = halfway_to_limit(&p->rows, &p->cols, i);
            next[i][1] = halfway_to_limit(&p->cols, &p->rows, i);
        }
    }
    nz_free(next);
    return NZ_OK;
}
