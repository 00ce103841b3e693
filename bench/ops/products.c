#include "products.h"

#include <stdlib.h>

static const product products[] = {
    {"spmv", NZ_FLOAT64, .width = 1},
    {"spmv", NZ_FLOAT32, .width = 1},
    {"spmv_transposed", NZ_FLOAT64, .width = 1, .transposed = true},
    {"spmm_8", NZ_FLOAT64, .width = 8},
    {"spmm_128", NZ_FLOAT32, .width = 128},
    {"spmm_128", NZ_BFLOAT16, .width = 128},
    {"sddmm_64", NZ_FLOAT32, .width = 64, .sampled = true},
    {"bsr_spmv", NZ_FLOAT64, .width = 1, .blocks = true},
    {"bsr_spmm_8", NZ_FLOAT64, .width = 8, .blocks = true},
    {"bsr_spmm_128", NZ_FLOAT32, .width = 128, .blocks = true},
    {"bsr_spmm_128", NZ_BFLOAT16, .width = 128, .blocks = true},
};

plain_matrix plain_rows(const workload *w, nz_type type)
{
    const csr *a = &w->a;
    return (plain_matrix){a->n,
                          entry_count(a),
                          1,
                          device_copy(w, a->start, (a->n + 1) * sizeof *a->start),
                          device_copy(w, a->col, entry_count(a) * sizeof *a->col),
                          device_values(w, a->value, entry_count(a), type)};
}

int natural_block_size(const csr *a)
{
    for (int size = 32; size > 1; size--) {
        bool full = a->n % size == 0;
        for (int i = 0; full && i < a->n; i++) {
            int first = a->start[i - i % size], length = a->start[i - i % size + 1] - first;
            full = length % size == 0 && a->start[i + 1] - a->start[i] == length;
            for (int k = 0; full && k < length; k++)
                full = a->col[a->start[i] + k] ==
                       a->col[first + k - k % size] / size * size + k % size;
        }
        if (full)
            return size;
    }
    return 1;
}

plain_matrix plain_blocks(const workload *w, nz_type type, int size)
{
    const csr *a = &w->a;
    plain_matrix m = {.rows = a->n / size, .cells = entry_count(a) / size / size, .size = size};
    int *start = allocate(m.rows + 1, sizeof *start), *col = allocate(m.cells, sizeof *col);
    for (int i = 0; i < m.rows; i++) {
        start[i + 1] = start[i];
        for (int k = a->start[i * size]; k < a->start[i * size + 1]; k += size)
            col[start[i + 1]++] = a->col[k] / size;
    }
    m.start = device_copy(w, start, (m.rows + 1) * sizeof *start);
    m.col = device_copy(w, col, m.cells * sizeof *col);
    m.values = random_matrix(w, type, entry_count(a), 1);
    free(start);
    free(col);
    return m;
}

nz_sparse *adopt(const workload *w, plain_matrix m)
{
    nz_indices indices = {
        .format = m.size > 1 ? NZ_BSR : NZ_CSR,
        .rows = w->a.n,
        .cols = w->a.n,
        .entries = m.cells,
        .row = m.start,
        .col = m.col,
        .device = w->device,
        .blocks = {.rows = m.size, .cols = m.size},
    };
    nz_sparse *a = NULL;
    OURS(w, nz_sparse_create(w->ctx, &indices, m.values, &a));
    return a;
}

static void multiply(const workload *w, const product *p, bool plan, nz_sparse *a, nz_dense b,
                     nz_dense c)
{
    nz_product_options options = {
        .op_a = p->transposed ? NZ_OP_TRANSPOSE : NZ_OP_NONE,
        .op_b = p->sampled ? NZ_OP_TRANSPOSE : NZ_OP_NONE,
        .plan = plan,
    };
    if (p->sampled)
        OURS(w, nz_multiply_sampled(w->ctx, &options, nz_real(1), b, c, nz_real(0), a));
    else
        OURS(w, nz_multiply(w->ctx, &options, nz_real(1), a, b, nz_real(0), c));
}

static void time_first_calls(const workload *w, const product *p, nz_sparse *a, nz_dense b,
                             nz_dense c, result *row)
{
    TIME_ONCE(w, row->ours.first, multiply(w, p, false, a, b, c));
    size_t before = nz_context_memory(w->ctx, w->device).bytes;
    TIME_ONCE(w, row->plan_us, multiply(w, p, true, a, b, c));
    row->plan_bytes = (double)nz_context_memory(w->ctx, w->device).bytes - (double)before;
}

static void time_product(const workload *w, const product *p, plain_matrix m)
{
    nz_dense b = random_matrix(w, p->type, w->a.n, p->width);
    nz_dense c = random_matrix(w, p->type, w->a.n, p->width);
    result row = {.operation = p->name, .type = p->type};
    row.floor_bytes =
        4.0 * ((double)m.rows + m.cells) +
        (double)nz_type_size(p->type) * (entry_count(&w->a) + 2.0 * w->a.n * p->width);
    nz_sparse *a = NULL;
    for (int attempt = 0; attempt < 2; attempt++) {
        nz_sparse_destroy(a);
        a = adopt(w, m);
        time_first_calls(w, p, a, b, c, &row);
    }
    TIME_REPEATED(w, row.unplanned_us, multiply(w, p, false, a, b, c));
    TIME_REPEATED(w, row.ours.repeated, multiply(w, p, true, a, b, c));
    row.plan_us -= row.ours.repeated;

    nz_dense theirs = p->sampled ? c : random_matrix(w, p->type, w->a.n, p->width);
    row.peer = peer_product(w, p, m, b, theirs);
    if (row.peer.repeated > 0)
        row.difference =
            p->sampled ? difference(w, nz_sparse_values(a), m.values) : difference(w, c, theirs);
    nz_sparse_destroy(a);
    report(w, row);
}

void time_products(const workload *w)
{
    for (const product *p = products; p < products + sizeof products / sizeof *p; p++) {
        if (!wanted(p->name, p->type))
            continue;
        int size = p->blocks ? natural_block_size(&w->a) : 1;
        if (!p->blocks || size > 1)
            time_product(w, p, p->blocks ? plain_blocks(w, p->type, size) : plain_rows(w, p->type));
    }
}
