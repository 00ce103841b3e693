#include "analysis/matching.h"

#include "analysis/assignment.h"
#include "core/parallel.h"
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
    int64_t k = nz_csr_entry(a, i, j);
    return k < 0 ? 0 : magnitude[k];
}

/* Whose scale may take the diagonal to 1, and leave no larger entry. */
enum { BY_BOTH = 1, BY_ROWS = 2, BY_COLS = 4 };

/* The arguments of a matching, as the job of its passes. */
typedef struct {
    nz_csr a;
    const nz_transpose *transpose; /* NULL if pairs are wanted */
    const double *magnitude;
    nz_matching *out;
    _Atomic int ways; /* those that nothing has ruled out */
    nz_assignment p;
} matcher;

/* Leaves the roots of the diagonal in row_scale. */
static void take_roots(void *job, nz_part rows)
{
    const double rounding = 1 + 4 * DBL_EPSILON;
    matcher *m = job;
    for (int32_t i = rows.begin; i < rows.end && m->ways; i++) {
        double diagonal = entry_at(&m->a, m->magnitude, i, i);
        m->out->row_scale[i] = sqrt(diagonal) * rounding;
        if (diagonal <= 0x1p-1000 || diagonal >= 0x1p1000)
            m->ways = 0;
    }
}

static void test_dominance(void *job, nz_part rows)
{
    matcher *m = job;
    const nz_csr a = m->a;
    const double *root = m->out->row_scale;
    int ways = m->ways;
    for (int32_t i = rows.begin; ways && i < rows.end; i++) {
        for (int64_t k = a.start[i]; k < a.start[i + 1]; k++) {
            double own = root[i], other = root[a.col[k]], entry = m->magnitude[k];
            ways &= (entry <= own * other ? BY_BOTH : 0) | (entry <= own * own ? BY_ROWS : 0) |
                    (entry <= other * other ? BY_COLS : 0);
        }
    }
    m->ways &= ways;
}

static void publish_diagonal(void *job, nz_part rows)
{
    matcher *m = job;
    nz_matching *out = m->out;
    int row_share = m->ways & BY_BOTH ? 1 : m->ways & BY_ROWS ? 2 : 0;
    for (int32_t i = rows.begin; i < rows.end; i++) {
        int64_t half = cost_of(out->row_scale[i]);
        out->match[i] = m->transpose ? i : -1;
        out->row_scale[i] = scale_of(half * row_share);
        if (m->transpose)
            out->col_scale[i] = scale_of(half * (2 - row_share));
    }
}

/* Keeps the diagonal if one of the plain scalings proves that it is the best matching. */
static bool keep_diagonal(matcher *m)
{
    m->ways = m->transpose ? BY_BOTH | BY_ROWS | BY_COLS : BY_BOTH;
    nz_for_lines(&m->p, take_roots, m);
    if (m->ways)
        nz_for_lines(&m->p, test_dominance, m);
    if (!m->ways)
        return false;
    nz_for_lines(&m->p, publish_diagonal, m);
    m->out->rank = m->p.n;
    return true;
}

static void cost_rows(void *job, nz_part rows)
{
    const matcher *m = job;
    int16_t *cost = m->p.rows.cost;
    for (int64_t k = m->a.start[rows.begin]; k < m->a.start[rows.end]; k++)
        cost[k] = cost_of(m->magnitude[k]);
}

static void cost_columns(void *job, nz_part cols)
{
    const matcher *m = job;
    const nz_transpose t = *m->transpose;
    for (int64_t k = t.csr.start[cols.begin]; k < t.csr.start[cols.end]; k++)
        m->p.cols.cost[k] = m->p.rows.cost[m->a.start[t.csr.col[k]] + t.offset[k]];
}

static nz_status pose(nz_context *ctx, nz_pool *pool, matcher *m)
{
    nz_assignment *p = &m->p;
    int64_t entries = m->a.start[p->n];
    p->rows.lines = m->a;
    p->cols.lines = m->transpose ? m->transpose->csr : m->a;
    p->rows.cost = nz_take(ctx, pool, entries, sizeof(int16_t));
    p->cols.cost = m->transpose ? nz_take(ctx, pool, entries, sizeof(int16_t)) : p->rows.cost;
    p->rows.dual = nz_take(ctx, pool, p->n, sizeof(int64_t));
    p->cols.dual = nz_take(ctx, pool, p->n, sizeof(int64_t));
    p->rows.mate = nz_take(ctx, pool, p->n, sizeof(int32_t));
    p->cols.mate = nz_take(ctx, pool, p->n, sizeof(int32_t));
    if (pool->failed)
        return nz_out_of_memory(ctx);
    nz_for_lines(p, cost_rows, m);
    if (m->transpose)
        nz_for_lines(p, cost_columns, m);
    p->symmetric = !m->transpose ||
                   (p->cols.lines.start == m->a.start &&
                    memcmp(p->rows.cost, p->cols.cost, (size_t)entries * sizeof(int16_t)) == 0);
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

/* Leaves a permutation and duals within the limit. Where the best matching's duals do not exist or
 * do not fit, as for a long bidiagonal matrix with growing powers, plain equilibration serves. */
static nz_status solve(nz_context *ctx, const nz_assignment *p, int32_t *rank)
{
    nz_guess_duals(p);
    RETURN_IF_FAILED(nz_assign(ctx, p, rank));
    if (*rank == p->n) {
        if (!p->symmetric)
            RETURN_IF_FAILED(nz_centre_duals(ctx, p));
        if (nz_share_duals_evenly(p) <= DUAL_LIMIT)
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

static void publish(void *job, nz_part lines)
{
    const matcher *m = job;
    const nz_assignment *p = &m->p;
    for (int32_t i = lines.begin; i < lines.end; i++) {
        m->out->row_scale[i] = scale_of(p->rows.dual[i]);
        if (m->transpose) {
            m->out->match[i] = p->cols.mate[i];
            m->out->col_scale[i] = scale_of(p->cols.dual[i]);
        } else {
            m->out->match[i] = p->rows.mate[i] == i ? ALONE : UNVISITED;
        }
    }
}

static nz_status match(nz_context *ctx, const nz_csr *a, const nz_transpose *transpose,
                       const double *magnitude, nz_matching *out)
{
    matcher m = {*a, transpose, magnitude, out,
                 .p = {.n = a->rows, .threads = nz_threads_for(ctx, a->start[a->rows])}};
    if (keep_diagonal(&m))
        return NZ_OK;
    nz_status status;
    nz_pool pool = {0};
    TRY(pose(ctx, &pool, &m));
    TRY(solve(ctx, &m.p, &out->rank));
    nz_for_lines(&m.p, publish, &m);
    for (int32_t i = 0; !transpose && i < a->rows; i++)
        if (out->match[i] == UNVISITED)
            split_cycle(a, magnitude, m.p.rows.mate, i, out);
done:
    nz_pool_free(&pool);
    return status;
}

nz_status nz_match_rows(nz_context *ctx, const nz_csr *a, const nz_transpose *transpose,
                        const double *magnitude, nz_matching *out)
{
    return match(ctx, a, transpose, magnitude, out);
}

nz_status nz_match_pairs(nz_context *ctx, const nz_csr *a, const double *magnitude,
                         nz_matching *out)
{
    return match(ctx, a, NULL, magnitude, out);
}
