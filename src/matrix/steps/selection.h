/* Steps over lists of indices. */
#pragma once

#include "matrix/steps/dense.h"

typedef struct {
    const void *given;
    bool wide;
    int64_t count, *index; /* which may be `given` */
    int64_t *claim;        /* for each row, 1 + the last place in the list that names it */
    nz_entry_findings *found;
} nz_index_job;

/* An item is NZ_PIECE indices, so that the largest is seldom shared. */
NZ_STEP void nz_take_indices(const nz_index_job *job, int64_t piece)
{
    int64_t bound = 0, descents = 0;
    for (int64_t k = piece * NZ_PIECE; k < (piece + 1) * NZ_PIECE && k < job->count; k++) {
        int64_t index = nz_read_index(job->given, job->wide, k, 0);
        if (job->given != job->index)
            job->index[k] = index;
        if ((uint64_t)index >> 56)
            nz_raise_shared(&job->found->entry_fault, job->count - k);
        else if (index >= bound)
            bound = index + 1;
        descents += k > 0 && index <= nz_read_index(job->given, job->wide, k - 1, 0);
    }
    nz_raise_shared(&job->found->bound, bound);
    nz_raise_shared(&job->found->descents, descents);
}

NZ_STEP void nz_claim_index(const nz_index_job *job, int64_t k)
{
    nz_raise_shared(&job->claim[job->index[k]], k + 1);
}

NZ_STEP void nz_check_claim(const nz_index_job *job, int64_t k)
{
    if (job->claim[job->index[k]] != k + 1)
        nz_raise_shared(&job->found->entry_fault, job->count - k);
}

typedef struct {
    nz_dense vector;
    int64_t *zeros_before;
    int64_t *zero, *nonzero; /* NULL while counting */
} nz_split_row_job;

NZ_STEP void nz_split_row(const nz_split_row_job *job, int64_t i)
{
    nz_scalar x = nz_load(job->vector.data, job->vector.type, i * job->vector.row_stride);
    bool is_zero = x.re == 0 && x.im == 0;
    if (!job->zero)
        job->zeros_before[i] = is_zero;
    else if (is_zero)
        job->zero[job->zeros_before[i]] = i;
    else
        job->nonzero[i - job->zeros_before[i]] = i;
}

typedef struct {
    nz_dense in, out;
    const int64_t *from, *to; /* NULL for 0, 1, 2... */
    int64_t count;
    bool across; /* neighbouring items are in one row */
} nz_copy_row_job;

NZ_STEP void nz_copy_in_row(const nz_copy_row_job *job, int64_t k, int64_t j, int64_t member)
{
    nz_move(job->out.data, nz_place(&job->out, job->to ? job->to[k] : k, j, member), job->in.data,
            nz_place(&job->in, job->from ? job->from[k] : k, j, member), job->out.type);
}

NZ_STEP void nz_copy_row_entry(const nz_copy_row_job *job, int64_t item)
{
    if (job->out.cols * job->out.batch == 1) { /* a vector is spared the arithmetic */
        nz_copy_in_row(job, item, 0, 0);
        return;
    }
    int64_t member = item, fast = nz_peel(&member, job->across ? job->out.cols : job->count);
    int64_t slow = nz_peel(&member, job->across ? job->count : job->out.cols);
    nz_copy_in_row(job, job->across ? slow : fast, job->across ? fast : slow, member);
}
