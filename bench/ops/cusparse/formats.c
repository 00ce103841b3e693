/* cuSPARSE's conversions. */
#include "../formats.h"

#include "peer.h"

/* cuSPARSE sorts in place, so its time leaves out the copies that restore the input. */
double peer_coo_to_csr(const workload *w, entry_arrays from, entry_arrays to)
{
    int n = from.n, entries = from.entries;
    size_t bytes = 0, index_bytes = entries * sizeof(int);
    int *row = device_memory(w, index_bytes), *order = device_memory(w, index_bytes);
    CHECK(cusparseXcoosort_bufferSizeExt(handle, n, n, entries, row, to.col, &bytes));
    void *buffer = device_memory(w, bytes);
    cusparseDnVecDescr_t given = peer_vector(from.values);
    cusparseSpVecDescr_t gathered;
    CHECK(cusparseCreateSpVec(&gathered, entries, entries, order, to.values.data,
                              CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(cudaMemcpy(row, from.row, index_bytes, cudaMemcpyDefault));
        CHECK(cudaMemcpy(to.col, from.col, index_bytes, cudaMemcpyDefault));
        double start = finished_us(w);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        CHECK(cusparseCreateIdentityPermutation(handle, entries, order));
        CHECK(cusparseXcoosortByRow(handle, n, n, entries, row, to.col, order, buffer));
        CHECK(cusparseGather(handle, given, gathered));
        CHECK(cusparseXcoo2csr(handle, row, entries, n, to.row, CUSPARSE_INDEX_BASE_ZERO));
        best = fmin(best, finished_us(w) - start);
    }
    cusparseDestroySpVec(gathered);
    cusparseDestroyDnVec(given);
    return best;
}

double peer_transpose(const workload *w, entry_arrays from, entry_arrays to)
{
#define ARGUMENTS                                                                                  \
    handle, from.n, from.n, from.entries, from.values.data, from.row, from.col, to.values.data,    \
        to.row, to.col, CUDA_R_64F, CUSPARSE_ACTION_NUMERIC, CUSPARSE_INDEX_BASE_ZERO,             \
        CUSPARSE_CSR2CSC_ALG1
    size_t bytes = 0;
    CHECK(cusparseCsr2cscEx2_bufferSize(ARGUMENTS, &bytes));
    void *buffer = device_memory(w, bytes);
    double us = 0;
    TIME_REPEATED(w, us, CHECK(cusparseCsr2cscEx2(ARGUMENTS, buffer)));
    return us;
}
