/* The rows for solves with the workload's unit lower triangle, and for their analysis. */
#include "algebra.h"

#include <stdlib.h>

/* The blocks of the workload that lie below the diagonal, and with `size` above 1 those on it. The
 * values are small enough to keep the solution near 1. */
static plain_matrix lower_triangle(const workload *w, int size)
{
    const csr *a = &w->a;
    plain_matrix m = {.rows = a->n / size, .size = size};
    int *start = allocate(m.rows + 1, sizeof *start), *col = allocate(entry_count(a), sizeof *col);
    double *value = allocate(entry_count(a), sizeof *value), *next = value;
    for (int i = 0; i < m.rows; start[++i] = m.cells) {
        int first = a->start[i * size], end = a->start[i * size + 1];
        for (int k = first; k < end && a->col[k] / size < i + (size > 1); k += size) {
            col[m.cells++] = a->col[k] / size;
            for (int e = 0; e < size * size; e++)
                *next++ = (2 * drand48() - 1) / (end - first);
        }
    }
    m.start = device_copy(w, start, (m.rows + 1) * sizeof *start);
    m.col = device_copy(w, col, m.cells * sizeof *col);
    m.values = device_values(w, value, next - value, NZ_FLOAT64);
    free(start);
    free(col);
    free(value);
    return m;
}

static void solve(const workload *w, const nz_sparse *a, nz_dense b, nz_dense x)
{
    nz_triangular_options options = {NZ_LOWER, .unit_diagonal = true};
    OURS(w, nz_triangular_solve(w->ctx, &options, nz_real(1), a, b, x));
}

/* Our analysis is what a first call takes longer than a later one. */
static void time_solve(const workload *w, const char *const names[2], int size, int width)
{
    plain_matrix m = lower_triangle(w, size);
    nz_dense b = random_matrix(w, NZ_FLOAT64, w->a.n, width);
    nz_dense x = random_matrix(w, NZ_FLOAT64, w->a.n, width);
    nz_dense theirs = random_matrix(w, NZ_FLOAT64, w->a.n, width);
    result row = {names[0], .type = NZ_FLOAT64}, analysis = {names[1], .type = NZ_FLOAT64};
    row.floor_bytes =
        4.0 * ((double)m.rows + m.cells) + 8.0 * (m.values.rows + 2.0 * w->a.n * width);
    nz_sparse *a = NULL;
    for (int attempt = 0; attempt < 2; attempt++) {
        nz_sparse_destroy(a);
        a = adopt(w, m);
        double before = (double)nz_context_memory(w->ctx, w->device).bytes;
        TIME_ONCE(w, row.ours.first, solve(w, a, b, x));
        row.plan_bytes = (double)nz_context_memory(w->ctx, w->device).bytes - before;
    }
    TIME_REPEATED(w, row.ours.repeated, solve(w, a, b, x));
    nz_sparse_destroy(a);

    timing peer = peer_triangular(w, m, b, theirs);
    row.peer = (timing){peer.first + peer.repeated, peer.repeated};
    row.plan_us = analysis.ours.repeated = row.ours.first - row.ours.repeated;
    analysis.peer.repeated = peer.first;
    row.difference = difference(w, x, theirs);
    report_also(w, row);
    report(w, analysis);
}

void time_triangular(const workload *w)
{
    static const char *const names[][2] = {{"trsv", "trsv_analysis"},
                                           {"trsm_8", "trsm_8_analysis"},
                                           {"bsr_trsv", "bsr_trsv_analysis"}};
    if (wanted("trsv", NZ_FLOAT64))
        time_solve(w, names[0], 1, 1);
    if (wanted("trsm_8", NZ_FLOAT64))
        time_solve(w, names[1], 1, 8);
    int size = wanted("bsr_trsv", NZ_FLOAT64) ? natural_block_size(&w->a) : 1;
    if (size > 1)
        time_solve(w, names[2], size, 1);
}
