/* cuSPARSE's products with dense matrices, by each of its algorithms. */
#include "../products.h"

#include "peer.h"

#define PLAIN CUSPARSE_OPERATION_NON_TRANSPOSE
#define TRANSPOSED CUSPARSE_OPERATION_TRANSPOSE

typedef enum phase { SIZE, PREPARE, RUN } phase;

typedef struct attempt {
    const product *p;
    peer_type type;
    int algorithm;
    cusparseSpMatDescr_t a;
    cusparseDnVecDescr_t x, y;
    cusparseDnMatDescr_t b, c;
    size_t bytes;
    void *buffer;
} attempt;

/* The three functions of an operation take the same arguments, but for the last. */
#define IN_PHASE(function, ...)                                                                    \
    (step == SIZE      ? function##_bufferSize(handle, __VA_ARGS__, &t->bytes)                     \
     : step == PREPARE ? function##_preprocess(handle, __VA_ARGS__, t->buffer)                     \
                       : function(handle, __VA_ARGS__, t->buffer))

static cusparseStatus_t call(attempt *t, phase step)
{
    peer_type s = t->type;
    cusparseOperation_t op = t->p->transposed ? TRANSPOSED : PLAIN;
    if (t->p->sampled)
        return IN_PHASE(cusparseSDDMM, PLAIN, TRANSPOSED, s.one, t->b, t->c, s.zero, t->a,
                        s.computed, t->algorithm);
    if (t->p->width == 1)
        return IN_PHASE(cusparseSpMV, op, s.one, t->a, t->x, s.zero, t->y, s.computed,
                        t->algorithm);
    return IN_PHASE(cusparseSpMM, op, PLAIN, s.one, t->a, t->b, s.zero, t->c, s.computed,
                    t->algorithm);
}

/* False if cuSPARSE does not offer the combination. */
static bool first_call(attempt *t, plain_matrix a, bool prepare)
{
    const cusparseIndexType_t index = CUSPARSE_INDEX_32I;
    if (a.size == 1)
        CHECK(cusparseCreateCsr(&t->a, a.rows, a.rows, a.cells, a.start, a.col, a.values.data,
                                index, index, CUSPARSE_INDEX_BASE_ZERO, t->type.stored));
    else
        CHECK(cusparseCreateBsr(&t->a, a.rows, a.rows, a.cells, a.size, a.size, a.start, a.col,
                                a.values.data, index, index, CUSPARSE_INDEX_BASE_ZERO,
                                t->type.stored, CUSPARSE_ORDER_ROW));
    t->bytes = 0;
    bool offered = !call(t, SIZE);
    t->buffer = peer_buffer(t->bytes);
    if (offered && prepare)
        (void)call(t, PREPARE); /* some algorithms have no such phase */
    return offered && !call(t, RUN);
}

static void close_attempt(attempt *t)
{
    CHECK(cudaFreeAsync(t->buffer, 0));
    CHECK(cusparseDestroySpMat(t->a));
}

/* The default algorithm comes first; a negative number ends the list. */
static const int *algorithms(const product *p)
{
    static const int only_default[] = {0, -1};
    static const int vector[] = {0, CUSPARSE_SPMV_CSR_ALG2, -1};
    static const int matrix[] = {0, CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2,
                                 CUSPARSE_SPMM_CSR_ALG3, -1};
    return p->sampled || p->blocks ? only_default : p->width == 1 ? vector : matrix;
}

timing peer_product(const workload *w, const product *p, plain_matrix a, nz_dense b, nz_dense c)
{
    attempt t = {.p = p, .type = peer_type_of(p->type)};
    t.x = peer_vector(b), t.y = peer_vector(c), t.b = peer_dense(b), t.c = peer_dense(c);
    timing best = {0};
    bool offered = true;
    for (int again = 0; again < 2; again++) {
        TIME_ONCE(w, best.first, offered = first_call(&t, a, false));
        close_attempt(&t);
    }
    for (const int *algorithm = algorithms(p); offered && *algorithm >= 0; algorithm++) {
        t.algorithm = *algorithm;
        double us = 0;
        if (first_call(&t, a, true))
            TIME_REPEATED(w, us, CHECK(call(&t, RUN)));
        if (us > 0 && (best.repeated == 0 || us < best.repeated))
            best.repeated = us;
        close_attempt(&t);
    }
    cusparseDestroyDnVec(t.x), cusparseDestroyDnVec(t.y);
    cusparseDestroyDnMat(t.b), cusparseDestroyDnMat(t.c);
    return offered ? best : (timing){0};
}
