/* MKL's inspector-executor routines. They have no 16-bit types and no sampled product. */
#include "peer.h"

#define IN_PRECISION(type, function, ...)                                                          \
    CHECK((type) == NZ_FLOAT64 ? mkl_sparse_d_##function(__VA_ARGS__)                              \
                               : mkl_sparse_s_##function(__VA_ARGS__))

sparse_matrix_t peer_matrix(plain_matrix a)
{
    sparse_matrix_t m = NULL;
    if (a.size == 1)
        IN_PRECISION(a.values.type, create_csr, &m, SPARSE_INDEX_BASE_ZERO, a.rows, a.rows, a.start,
                     a.start + 1, a.col, a.values.data);
    else
        IN_PRECISION(a.values.type, create_bsr, &m, SPARSE_INDEX_BASE_ZERO, SPARSE_LAYOUT_ROW_MAJOR,
                     a.rows, a.rows, a.size, a.start, a.start + 1, a.col, a.values.data);
    return m;
}

static sparse_operation_t operation(const product *p)
{
    return p->transposed ? SPARSE_OPERATION_TRANSPOSE : SPARSE_OPERATION_NON_TRANSPOSE;
}

static void multiply(const product *p, sparse_matrix_t m, nz_dense b, nz_dense c)
{
    if (p->width == 1)
        IN_PRECISION(p->type, mv, operation(p), 1, m, general, b.data, 0, c.data);
    else
        IN_PRECISION(p->type, mm, operation(p), 1, m, general, SPARSE_LAYOUT_ROW_MAJOR, b.data,
                     p->width, p->width, 0, c.data, p->width);
}

/* A hint that MKL declines leaves the matrix as it was. */
static void inspect(const product *p, sparse_matrix_t m)
{
    if (p->width == 1)
        (void)mkl_sparse_set_mv_hint(m, operation(p), general, PROMISED_CALLS);
    else
        (void)mkl_sparse_set_mm_hint(m, operation(p), general, SPARSE_LAYOUT_ROW_MAJOR, p->width,
                                     PROMISED_CALLS);
    (void)mkl_sparse_optimize(m);
}

timing peer_product(const workload *w, const product *p, plain_matrix a, nz_dense b, nz_dense c)
{
    timing best = {0};
    if (p->sampled || (p->type != NZ_FLOAT64 && p->type != NZ_FLOAT32))
        return best;
    sparse_matrix_t m = peer_matrix(a);
    double plain = 0, inspected = 0;
    TIME_ONCE(w, best.first, multiply(p, m, b, c));
    TIME_REPEATED(w, plain, multiply(p, m, b, c));
    inspect(p, m);
    TIME_REPEATED(w, inspected, multiply(p, m, b, c));
    best.repeated = fmin(plain, inspected);
    CHECK(mkl_sparse_destroy(m));
    return best;
}
