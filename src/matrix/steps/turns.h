/* Steps that lead from the cells of a transpose to those of its pattern, without a kept map. */
#pragma once

#include "matrix/steps/access.h"

/* A cell's rank is its place within its row. */
typedef struct nz_ranks {
    void *of_cell; /* NULL if they are not known */
    int bytes;     /* 1, 2 or 4 */
} nz_ranks;

typedef enum nz_turn_output { NZ_TURN_VALUES, NZ_TURN_SOURCES, NZ_TURN_RANKS } nz_turn_output;

/* `over` is the transpose of `home`. Each of its cells gets from its cell in `home` the value, the
 * source or the rank. */
typedef struct {
    nz_csr over, home;
    const int64_t *known; /* those sources, or NULL */
    nz_ranks ranks;
    nz_turn_output output;

    const int64_t *onward; /* the sources from `home` to the values, or NULL */
    const void *from;      /* one vector without gaps */
    void *to;
    nz_type type;
} nz_turn_job;

NZ_STEP void nz_turn_cell(const nz_turn_job *job, int64_t p, int64_t cell)
{
    if (job->output == NZ_TURN_VALUES) {
        nz_move(job->to, p, job->from, job->onward ? job->onward[cell] >> 1 : cell, job->type);
    } else if (job->output == NZ_TURN_SOURCES) {
        ((int64_t *)job->to)[p] = 2 * cell;
    } else {
        const int64_t rank = cell - job->home.start[job->over.col[p]];
        if (job->ranks.bytes == 1)
            ((uint8_t *)job->to)[p] = (uint8_t)rank;
        else if (job->ranks.bytes == 2)
            ((uint16_t *)job->to)[p] = (uint16_t)rank;
        else
            ((uint32_t *)job->to)[p] = (uint32_t)rank;
    }
}

NZ_STEP void nz_turn_by_source(const nz_turn_job *job, int64_t p)
{
    nz_turn_cell(job, p, job->known[p] >> 1);
}

NZ_STEP void nz_turn_by_rank(const nz_turn_job *job, int64_t p)
{
    const void *ranks = job->ranks.of_cell;
    const int64_t rank = job->ranks.bytes == 1   ? ((const uint8_t *)ranks)[p]
                         : job->ranks.bytes == 2 ? ((const uint16_t *)ranks)[p]
                                                 : ((const uint32_t *)ranks)[p];
    nz_turn_cell(job, p, job->home.start[job->over.col[p]] + rank);
}

NZ_STEP void nz_turn_by_search(const nz_turn_job *job, int32_t j, int64_t p)
{
    nz_turn_cell(job, p, nz_csr_find(&job->home, job->over.col[p], j));
}

typedef struct {
    const int64_t *start;
    nz_entry_findings *found;
} nz_measure_row_job;

NZ_STEP void nz_measure_row(const nz_measure_row_job *job, int64_t i)
{
    if (job->start[i + 1] - job->start[i] > UINT8_MAX + 1)
        nz_raise_shared(&job->found->bound, job->start[i + 1] - job->start[i]);
}

typedef struct {
    nz_csr over;
    bool lower;
    const int64_t *source; /* NULL if cell k is its own; may be `kept` */
    int64_t *kept;
} nz_keep_triangle_job;

NZ_STEP void nz_keep_triangle(const nz_keep_triangle_job *job, int32_t i, int64_t p)
{
    const bool inside = job->lower ? job->over.col[p] <= i : job->over.col[p] >= i;
    job->kept[p] = !inside ? (int64_t)NZ_NO_SOURCE : job->source ? job->source[p] : 2 * p;
}
