#include "analysis/matching.h"

#include "analysis/assignment.h"
#include "analysis/parallel.h"
#include "analysis/transpose.h"
#include "core/scalar.h"

#include <math.h>
#include <string.h>

/* No scale passes 2^1000 or its inverse, so scaling an entry cannot overflow on the way. */
enum { DUAL_LIMIT = 1000 * NZ_OCTAVE };

/* A scaled diagonal entry below this makes a poor 1x1 pivot. */
static const double POOR_PIVOT = 1.0 / 64;

/* -log2, interpolated between powers of two by reading the number's bits. */
static int16_t cost_of(double magnitude)
{
    if (magnitude == 0)
        return NZ_NO_ENTRY;
    int64_t bits, bias = 1023;
    if (magnitude < DBL_MIN) {
        magnitude *= 0x1p64;
        bias += 64;
    }
    memcpy(&bits, &magnitude, sizeof bits);
    return (int16_t)(bias * NZ_OCTAVE - (bits >> (52 - NZ_OCTAVE_BITS)));
}

/* The nearest power of two. */
static double scale_of(int64_t dual)
{
    int64_t bounded = NZ_MAX(-DUAL_LIMIT, NZ_MIN(dual, DUAL_LIMIT));
    int64_t bits = (bounded + 1023 * NZ_OCTAVE + NZ_OCTAVE / 2) >> NZ_OCTAVE_BITS << 52;
    double scale;
    memcpy(&scale, &bits, sizeof bits);
    return scale;
}

static double entry_at(const nz_csr *a, const double *magnitude, int32_t i, int32_t j)
{
    int64_t k = nz_find_entry(a, i, j);
    return k < 0 ? 0 : magnitude[k];
}

/* Whose scale may take the diagonal to 1, and leave no larger entry. */
enum { BY_BOTH = 1, BY_ROWS = 2, BY_COLS = 4 };

/* Gives those of `ways` that work, and leaves the roots of the diagonal in `root`. */
static int test_dominance(const nz_csr *a, const double *magnitude, int ways, int threads,
                          double *root)
{
    const double rounding = 1 + 4 * DBL_EPSILON;
#pragma omp parallel for num_threads(threads) reduction(& : ways)
    for (int32_t i = 0; i < a->rows; i++) {
        double diagonal = ways ? entry_at(a, magnitude, i, i) : 0;
        root[i] = sqrt(diagonal) * rounding;
        ways = diagonal > 0x1p-1000 && diagonal < 0x1p1000 ? ways : 0;
    }
    if (!ways)
        return 0;
#pragma omp parallel for num_threads(threads) reduction(& : ways)
    for (int32_t i = 0; i < a->rows; i++) {
        for (int64_t k = a->start[i]; ways && k < a->start[i + 1]; k++) {
            double own = root[i], other = root[a->col[k]], m = magnitude[k];
            ways &= (m <= own * other ? BY_BOTH : 0) | (m <= own * own ? BY_ROWS : 0) |
                    (m <= other * other ? BY_COLS : 0);
        }
    }
    return ways;
}

/* Keeps the diagonal if one of the plain scalings proves that it is the best matching. */
static bool keep_diagonal(const nz_context *ctx, const nz_csr *a, const double *magnitude,
                          bool symmetric, nz_matching *out)
{
    int threads = nz_team(ctx, a->start[a->rows]);
    int ways = symmetric ? BY_BOTH : BY_BOTH | BY_ROWS | BY_COLS;
    ways &= test_dominance(a, magnitude, ways, threads, out->row_scale);
    if (!ways)
        return false;
    int row_share = ways & BY_BOTH ? 1 : ways & BY_ROWS ? 2 : 0;
#pragma omp parallel for num_threads(threads)
    for (int32_t i = 0; i < a->rows; i++) {
        int64_t half = cost_of(out->row_scale[i]);
        out->match[i] = symmetric ? -1 : i;
        out->row_scale[i] = scale_of(half * row_share);
        if (!symmetric)
            out->col_scale[i] = scale_of(half * (2 - row_share));
    }
    out->rank = a->rows;
    return true;
}

static nz_status pose(nz_context *ctx, nz_pool *pool, const nz_csr *a, const double *magnitude,
                      bool symmetric, nz_assignment *p)
{
    int32_t n = a->rows;
    int64_t entries = a->start[n];
    *p = (nz_assignment){n, nz_team(ctx, entries), symmetric, {.lines = *a}, {.lines = *a}};
    if (!symmetric)
        RETURN_IF_FAILED(nz_transpose_square(ctx, pool, a, &p->cols.lines));
    p->rows.cost = nz_take(ctx, pool, entries, sizeof(int16_t));
    p->cols.cost = symmetric ? p->rows.cost : nz_take(ctx, pool, entries, sizeof(int16_t));
    p->rows.dual = nz_take(ctx, pool, n, sizeof(int64_t));
    p->cols.dual = nz_take(ctx, pool, n, sizeof(int64_t));
    p->rows.mate = nz_take(ctx, pool, n, sizeof(int32_t));
    p->cols.mate = nz_take(ctx, pool, n, sizeof(int32_t));
    if (pool->failed)
        return nz_out_of_memory(ctx);
#pragma omp parallel for num_threads(p->threads)
    for (int64_t k = 0; k < entries; k++)
        p->rows.cost[k] = cost_of(magnitude[k]);
    if (symmetric)
        return NZ_OK;
    const nz_csr *by_cols = &p->cols.lines;
#pragma omp parallel for num_threads(p->threads)
    for (int32_t j = 0; j < n; j++)
        for (int64_t k = by_cols->start[j]; k < by_cols->start[j + 1]; k++)
            p->cols.cost[k] = p->rows.cost[nz_find_entry(a, by_cols->col[k], j)];
    p->symmetric = by_cols->start == a->start &&
                   memcmp(p->rows.cost, p->cols.cost, (size_t)entries * sizeof(int16_t)) == 0;
    return NZ_OK;
}

/* Gives the columns that are left over the rows that are, their own if they can. */
static void complete_matching(const nz_assignment *p)
{
    for (int32_t j = 0; j < p->n; j++)
        if (p->cols.mate[j] < 0 && p->rows.mate[j] < 0)
            p->cols.mate[j] = p->rows.mate[j] = j;
    for (int32_t j = 0, i = 0; j < p->n; j++) {
        if (p->cols.mate[j] >= 0)
            continue;
        while (p->rows.mate[i] >= 0)
            i++;
        p->cols.mate[j] = i;
        p->rows.mate[i] = j;
    }
}

/* Shifts a common factor between rows and columns so that the most extreme scale is least so. */
static bool share_evenly(const nz_assignment *p)
{
    int64_t low = INT64_MAX, high = INT64_MIN;
#pragma omp parallel for num_threads(p->threads) reduction(min : low) reduction(max : high)
    for (int32_t i = 0; i < p->n; i++) {
        low = NZ_MIN(low, NZ_MIN(p->rows.dual[i], -p->cols.dual[i]));
        high = NZ_MAX(high, NZ_MAX(p->rows.dual[i], -p->cols.dual[i]));
    }
#pragma omp parallel for num_threads(p->threads)
    for (int32_t i = 0; i < p->n; i++) {
        p->rows.dual[i] -= (low + high) / 2;
        p->cols.dual[i] += (low + high) / 2;
    }
    return high - low <= 2 * DUAL_LIMIT;
}

/* Leaves a permutation and duals within the limit. Where the best matching's duals do not exist or
 * do not fit, as for a long bidiagonal matrix with growing powers, plain equilibration serves. */
static nz_status solve(nz_context *ctx, const nz_assignment *p, int32_t *rank)
{
    nz_guess_duals(p);
    RETURN_IF_FAILED(nz_assign(ctx, p, rank));
    if (*rank == p->n) {
        if (!p->symmetric)
            RETURN_IF_FAILED(nz_centre_duals(ctx, p));
        if (share_evenly(p))
            return NZ_OK;
    }
    complete_matching(p);
    return nz_equilibrate_duals(ctx, p);
}

static double scaled_entry(const nz_csr *a, const double *magnitude, const double *scale, int32_t i,
                           int32_t j)
{
    return entry_at(a, magnitude, i, j) * scale[i] * scale[j];
}

enum { ALONE = -1, UNVISITED = -2 };

/* Walks round one cycle of the matching, and pairs each poor pivot with its successor. Ending at
 * the best diagonal entry leaves that one alone if the cycle is odd (Duff and Pralet, 2005). */
static void split_cycle(const nz_csr *a, const double *magnitude, const int32_t *successor,
                        int32_t start, nz_matching *out)
{
    int32_t last = start;
    double best = -1;
    for (int32_t i = start; out->match[i] == UNVISITED; i = successor[i]) {
        out->match[i] = ALONE;
        double diagonal = scaled_entry(a, magnitude, out->row_scale, i, i);
        last = diagonal > best ? i : last;
        best = NZ_MAX(best, diagonal);
    }
    for (int32_t i = successor[last]; i != last; i = successor[i]) {
        int32_t j = successor[i];
        if (out->match[i] == ALONE &&
            scaled_entry(a, magnitude, out->row_scale, i, i) <
                POOR_PIVOT * scaled_entry(a, magnitude, out->row_scale, i, j)) {
            out->match[i] = j;
            out->match[j] = i;
        }
    }
}

static void publish_pairs(const nz_assignment *p, const double *magnitude, nz_matching *out)
{
#pragma omp parallel for num_threads(p->threads)
    for (int32_t i = 0; i < p->n; i++) {
        out->row_scale[i] = scale_of(p->rows.dual[i]);
        out->match[i] = p->rows.mate[i] == i ? ALONE : UNVISITED;
    }
    for (int32_t i = 0; i < p->n; i++)
        if (out->match[i] == UNVISITED)
            split_cycle(&p->rows.lines, magnitude, p->rows.mate, i, out);
}

static void publish_rows(const nz_assignment *p, nz_matching *out)
{
#pragma omp parallel for num_threads(p->threads)
    for (int32_t i = 0; i < p->n; i++) {
        out->match[i] = p->cols.mate[i];
        out->row_scale[i] = scale_of(p->rows.dual[i]);
        out->col_scale[i] = scale_of(p->cols.dual[i]);
    }
}

static nz_status match(nz_context *ctx, const nz_csr *a, const double *magnitude, bool symmetric,
                       nz_matching *out)
{
    if (keep_diagonal(ctx, a, magnitude, symmetric, out))
        return NZ_OK;
    nz_status status;
    nz_pool pool = {0};
    nz_assignment problem;
    TRY(pose(ctx, &pool, a, magnitude, symmetric, &problem));
    TRY(solve(ctx, &problem, &out->rank));
    if (symmetric)
        publish_pairs(&problem, magnitude, out);
    else
        publish_rows(&problem, out);
done:
    nz_pool_free(&pool);
    return status;
}

nz_status nz_match_rows(nz_context *ctx, const nz_csr *a, const double *magnitude, nz_matching *out)
{
    return match(ctx, a, magnitude, false, out);
}

nz_status nz_match_pairs(nz_context *ctx, const nz_csr *a, const double *magnitude,
                         nz_matching *out)
{
    return match(ctx, a, magnitude, true, out);
}
