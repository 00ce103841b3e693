#include "algebra.h"

#include <stdlib.h>
#include <string.h>

/* Makes *c anew, or with `kept` writes its values. Without B it is the square of A. */
static void evaluate(const workload *w, const nz_sparse *a, const nz_sparse *b, bool kept,
                     nz_sparse **c)
{
    const nz_scalar one = nz_real(1), zero = nz_real(0);
    const nz_op none = NZ_OP_NONE;
    if (kept) {
        OURS(w, b ? nz_sparse_add_into(w->ctx, one, a, one, b, *c)
                  : nz_sparse_multiply_into(w->ctx, one, none, a, none, a, zero, NULL, *c));
        return;
    }
    nz_sparse_destroy(*c);
    OURS(w, b ? nz_sparse_add(w->ctx, one, a, one, b, c)
              : nz_sparse_multiply(w->ctx, one, none, a, none, a, zero, NULL, c));
}

static size_t trimmed_bytes(const workload *w)
{
    nz_context_trim(w->ctx);
    return nz_context_memory(w->ctx, w->device).bytes;
}

/* The values and columns of a matrix with so many scalars, in square blocks of this size. */
static double plain_bytes(double scalars, int size)
{
    return scalars * (8 + 4.0 / size / size);
}

/* The same matrix by scalars. */
static plain_matrix spelled_out(const workload *w, const nz_sparse *a)
{
    const int64_t n = w->a.n, nnz = nz_sparse_values(a).rows;
    plain_matrix m = {(int)n,
                      (int)nnz,
                      1,
                      device_memory(w, 4 * (n + 1)),
                      device_memory(w, 4 * nnz),
                      nz_vector(w->device, NZ_FLOAT64, nnz, device_memory(w, 8 * nnz))};
    nz_index_arrays to = {NZ_CSR, m.start, m.col, .device = w->device};
    OURS(w, nz_sparse_export(w->ctx, a, &to, m.values));
    return m;
}

/* Two rows: from scratch, which includes allocating and freeing the result, and kept. The peers
 * get blocks as scalars, free of charge, since cuSPARSE adds and multiplies no BSR. */
static void time_expression(const workload *w, const char *const names[2], plain_matrix left,
                            const plain_matrix *right)
{
    nz_sparse *a = adopt(w, left), *b = right ? adopt(w, *right) : NULL, *c = NULL;
    result fresh = {names[0], .type = NZ_FLOAT64}, kept = {names[1], .type = NZ_FLOAT64};
    const size_t before = trimmed_bytes(w);
    evaluate(w, a, b, false, &c);
    evaluate(w, a, b, true, &c); /* loads the code that the plan needs */
    TIME_REPEATED(w, fresh.ours.repeated, evaluate(w, a, b, false, &c));
    TIME_ONCE(w, kept.plan_us, evaluate(w, a, b, true, &c));
    kept.plan_bytes = (double)(trimmed_bytes(w) - before) -
                      plain_bytes((double)nz_sparse_values(c).rows, left.size);
    TIME_REPEATED(w, kept.ours.repeated, evaluate(w, a, b, true, &c));
    kept.plan_us -= kept.ours.repeated;

    nz_dense ours = spelled_out(w, c).values;
    nz_dense theirs = nz_vector(w->device, NZ_FLOAT64, ours.rows, device_memory(w, 8 * ours.rows));
    timing peer = b ? peer_sum(w, spelled_out(w, a), spelled_out(w, b), theirs)
                    : peer_square(w, spelled_out(w, a), theirs);
    fresh.difference = kept.difference = difference(w, ours, theirs);
    fresh.peer.repeated = peer.first;
    kept.peer.repeated = peer.repeated > 0 ? fmin(peer.first, peer.repeated) : peer.first;
    fresh.floor_bytes = kept.floor_bytes = plain_bytes(
        (double)(left.values.rows + (right ? right->values.rows : 0) + ours.rows), left.size);
    nz_sparse_destroy(a);
    nz_sparse_destroy(b);
    nz_sparse_destroy(c);
    report_also(w, fresh);
    report(w, kept);
}

/* The workload with its first row of cells moved to the end, which gives a sum unlike rows to
 * merge. */
static plain_matrix shifted_rows(const workload *w, int size)
{
    workload shifted = *w;
    const csr *a = &w->a;
    int moved = a->start[size], rest = entry_count(a) - moved;
    int *start = shifted.a.start = allocate(a->n + 1, sizeof *start);
    int *col = shifted.a.col = allocate(entry_count(a), sizeof *col);
    for (int i = 0; i <= a->n; i++)
        start[i] = i + size <= a->n ? a->start[i + size] - moved : rest + a->start[i + size - a->n];
    memcpy(col, a->col + moved, rest * sizeof *col);
    memcpy(col + rest, a->col, moved * sizeof *col);
    plain_matrix m =
        size > 1 ? plain_blocks(&shifted, NZ_FLOAT64, size) : plain_rows(&shifted, NZ_FLOAT64);
    free(start);
    free(col);
    return m;
}

/* The peers count in 32 bits. */
static bool square_is_small_enough(const csr *a)
{
    double products = 0;
    for (int k = 0; k < entry_count(a); k++)
        products += a->start[a->col[k] + 1] - a->start[a->col[k]];
    return products < 4e9;
}

void time_algebra(const workload *w)
{
    static const char *const names[][2] = {{"spgemm", "spgemm_kept"},
                                           {"sum", "sum_kept"},
                                           {"sum_alike", "sum_alike_kept"},
                                           {"bsr_spgemm", "bsr_spgemm_kept"},
                                           {"bsr_sum", "bsr_sum_kept"}};
    if (wanted("spgemm", NZ_FLOAT64) && square_is_small_enough(&w->a))
        time_expression(w, names[0], plain_rows(w, NZ_FLOAT64), NULL);
    for (int k = 1; k <= 2; k++) {
        if (!wanted(names[k][0], NZ_FLOAT64))
            continue;
        plain_matrix b = k == 1 ? shifted_rows(w, 1) : plain_rows(w, NZ_FLOAT64);
        time_expression(w, names[k], plain_rows(w, NZ_FLOAT64), &b);
    }
    for (int k = 3; k <= 4; k++) {
        int size = wanted(names[k][0], NZ_FLOAT64) ? natural_block_size(&w->a) : 1;
        if (size == 1)
            continue;
        plain_matrix b = k == 4 ? shifted_rows(w, size) : (plain_matrix){0};
        time_expression(w, names[k], plain_blocks(w, NZ_FLOAT64, size), k == 4 ? &b : NULL);
    }
}
