/* Steps that read the caller's index arrays, and write them. */
#pragma once

#include "matrix/steps/access.h"

/* How entries are shared among the members of a batch. */
typedef struct nz_shares {
    int32_t members;
    int32_t rows, cols;   /* of each */
    int64_t entries;      /* of each, if `start` is NULL */
    const int64_t *start; /* members + 1 */
} nz_shares;

NZ_STEP int64_t nz_share_start(const nz_shares *shares, int64_t member)
{
    return shares->start ? shares->start[member] : member * shares->entries;
}

typedef struct {
    nz_shares shares;
    const void *offsets;
    bool wide;
    int base;
    int64_t *start; /* of the members' rows, stacked */
    nz_entry_findings *found;
} nz_read_offset_job;

/* An item is one of the caller's offsets. A bad one is replaced, so that no pass can stray. */
NZ_STEP void nz_read_offset(const nz_read_offset_job *job, int64_t k)
{
    int64_t rows = job->shares.rows, member = k, i = nz_peel(&member, rows + 1);
    int64_t first = nz_share_start(&job->shares, member);
    int64_t count = nz_share_start(&job->shares, member + 1) - first;
    int64_t offset = nz_read_index(job->offsets, job->wide, k, job->base);
    int64_t least = i == 0 ? 0 : nz_read_index(job->offsets, job->wide, k - 1, job->base);
    bool bad = offset < least || offset < 0 || offset > count || (i == 0 && offset != 0) ||
               (i == rows && offset != count);
    if (bad)
        nz_raise_shared(&job->found->offset_fault, job->shares.members * (rows + 1) - k);
    if (i < rows || member == job->shares.members - 1)
        job->start[member * rows + i] = first + (bad ? 0 : offset);
}

typedef struct nz_index_list {
    const void *array;
    bool wide;
    int base;
} nz_index_list;

NZ_STEP int64_t nz_listed_index(nz_index_list list, int64_t k)
{
    return nz_read_index(list.array, list.wide, k, list.base);
}

typedef struct {
    nz_index_list a, b;
    nz_entry_findings *found; /* gets an entry_fault if they differ */
} nz_compare_job;

NZ_STEP void nz_compare_index(const nz_compare_job *job, int64_t k)
{
    if (nz_listed_index(job->a, k) != nz_listed_index(job->b, k))
        nz_raise_shared(&job->found->entry_fault, 1);
}

typedef struct {
    nz_index_list rows;
    nz_csr csr;
    nz_entry_findings *found; /* likewise, if a cell does not lie in the listed row */
} nz_compare_row_job;

NZ_STEP void nz_compare_row(const nz_compare_row_job *job, int64_t k)
{
    int64_t i = nz_listed_index(job->rows, k);
    if ((uint64_t)i >= (uint64_t)job->csr.rows || k < job->csr.start[i] ||
        k >= job->csr.start[i + 1])
        nz_raise_shared(&job->found->entry_fault, 1);
}

typedef struct {
    nz_csr over;
    nz_entries in;
    nz_shares shares;
    nz_triangle triangle;
    bool ignore_other_triangle;
    int32_t *row, *col;
    nz_entry_findings *found;
} nz_unfold_entry_job;

/* Checks an entry of a batch or of a triangle, and writes it as plain coordinates. In a triangle
 * entry k becomes 2k, and its mirror image 2k + 1. */
NZ_STEP void nz_unfold_entry(const nz_unfold_entry_job *job, int32_t line, int64_t k)
{
    const nz_shares *shares = &job->shares;
    int64_t member = line, j = nz_entry_col(&job->in, k), i;
    if (job->in.start) {
        i = nz_peel(&member, shares->rows);
    } else {
        i = nz_entry_row(&job->in, member = k);
        if (shares->start)
            member = nz_search_row(shares->start, shares->members, 0, k);
        else
            nz_peel(&member, shares->entries);
    }
    bool other = job->triangle == NZ_LOWER ? i < j : job->triangle == NZ_UPPER && i > j;
    if ((uint64_t)i >= (uint64_t)shares->rows || (uint64_t)j >= (uint64_t)shares->cols ||
        (other && !job->ignore_other_triangle)) {
        nz_raise_shared(&job->found->entry_fault, job->in.count - k);
        return;
    }
    int32_t row = (int32_t)(member * shares->rows + i), col = (int32_t)(member * shares->cols + j);
    if (job->triangle == NZ_BOTH) {
        job->row[k] = row;
        job->col[k] = col;
        return;
    }
    job->row[2 * k] = other ? -1 : row;
    job->col[2 * k] = col;
    job->row[2 * k + 1] = other || i == j ? -1 : col;
    job->col[2 * k + 1] = row;
}

typedef struct {
    int64_t *source;
    bool hermitian;
} nz_fold_source_job;

/* Turns a source among the unfolded entries of a triangle into one among the caller's. */
NZ_STEP void nz_fold_source(const nz_fold_source_job *job, int64_t p)
{
    job->source[p] = job->hermitian ? job->source[p] >> 1 : job->source[p] >> 2 << 1;
}

typedef struct {
    nz_entries in; /* sorted coordinates */
    int64_t *start;
} nz_start_rows_job;

/* Starts the rows that begin at entry k; the item after the last entry ends them all. */
NZ_STEP void nz_start_rows(const nz_start_rows_job *job, int64_t k)
{
    int64_t last = k < job->in.count ? nz_entry_row(&job->in, k) : job->in.rows;
    for (int64_t i = k ? nz_entry_row(&job->in, k - 1) + 1 : 0; i <= last; i++)
        job->start[i] = k;
}

typedef struct {
    nz_csr over;
    int32_t share; /* a member's rows, or its columns */
    void *to;
    bool wide;
    int base;
} nz_write_job;

NZ_STEP void nz_write_offset(const nz_write_job *job, int64_t k)
{
    int64_t member = k, i = nz_peel(&member, (int64_t)job->share + 1);
    const int64_t *start = job->over.start + member * job->share;
    nz_write_index(job->to, job->wide, k, start[i] - start[0] + job->base);
}

NZ_STEP void nz_write_member_start(const nz_write_job *job, int64_t member)
{
    ((int64_t *)job->to)[member] = job->over.start[member * job->share];
}

NZ_STEP void nz_write_row(const nz_write_job *job, int32_t i, int64_t p)
{
    int64_t member = i;
    nz_write_index(job->to, job->wide, p, nz_peel(&member, job->share) + job->base);
}

NZ_STEP void nz_write_col(const nz_write_job *job, int64_t p)
{
    nz_write_row(job, job->over.col[p], p);
}
