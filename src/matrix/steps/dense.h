/* Steps over dense views of any type and batch. */
#pragma once

#include "matrix/steps/access.h"

typedef struct {
    nz_dense from, to; /* from.data is NULL for zeros */
} nz_copy_entry_job;

NZ_STEP void nz_copy_entry(const nz_copy_entry_job *job, int64_t item)
{
    int64_t member = item, i = nz_peel(&member, job->to.rows), j = nz_peel(&member, job->to.cols);
    nz_scalar x = {0, 0};
    if (job->from.data)
        x = nz_load(job->from.data, job->from.type, nz_place(&job->from, i, j, member));
    nz_store(job->to.data, job->to.type, nz_place(&job->to, i, j, member), x);
}

typedef struct {
    nz_copy_entry_job all;
    const uint8_t *only; /* not 0 for the members to copy */
    int64_t shares;      /* the items of each member, which take its entries in turn */
} nz_copy_marked_job;

NZ_STEP void nz_copy_marked(const nz_copy_marked_job *job, int64_t item)
{
    int64_t member = item, share = nz_peel(&member, job->shares);
    int64_t entries = job->only[member] ? job->all.to.rows * job->all.to.cols : 0;
    for (int64_t k = share; k < entries; k += job->shares)
        nz_copy_entry(&job->all, member * entries + k);
}

enum { NZ_PIECE = 32 };

typedef struct {
    nz_dense from;
    int64_t rows, pieces; /* rows of all members; pieces in each */
    bool downwards;       /* neighbouring items are in neighbouring rows */
    int64_t *place;       /* of each piece's first entry; at first its count */
    int32_t *col;         /* NULL while counting */
    void *values;
} nz_sift_piece_job;

/* Counts or writes the entries that are not zero among NZ_PIECE columns of one row. */
NZ_STEP void nz_sift_piece(const nz_sift_piece_job *job, int64_t item)
{
    int64_t slow = item, fast = nz_peel(&slow, job->downwards ? job->rows : job->pieces);
    int64_t row = job->downwards ? fast : slow, piece = job->downwards ? slow : fast;
    int64_t member = row, i = nz_peel(&member, job->from.rows);
    int64_t *place = &job->place[row * job->pieces + piece], p = job->col ? *place : 0;
    for (int64_t j = piece * NZ_PIECE; j < (piece + 1) * NZ_PIECE && j < job->from.cols; j++) {
        nz_scalar x = nz_load(job->from.data, job->from.type, nz_place(&job->from, i, j, member));
        bool kept = x.re != 0 || x.im != 0;
        if (job->col && kept) {
            job->col[p] = (int32_t)(member * job->from.cols + j);
            nz_store(job->values, job->from.type, p, x);
        }
        p += kept;
    }
    if (!job->col)
        *place = p;
}
