/* What the phases of one analysis know of the matrix. Unknown j is column j of A together with the
 * row that is matched to it. */
#pragma once

#include "analysis/symbolic.h"

typedef struct nz_problem {
    const nz_analysis_request *request;
    nz_csr a;
    nz_csr transposed; /* the same arrays as `a` if its pattern is symmetric */

    /* Inverses of each other; both NULL if every row stays with its own column. */
    const int32_t *row_of, *unknown_of_row;

    int32_t levels; /* the stages that there would be if none were merged */
    int32_t merged; /* unknowns in the largest stage of several levels, or 0 */
    int32_t stages;
    const int32_t *stage;       /* of each unknown; NULL with one stage */
    const int32_t *stage_first; /* stages + 1 positions; NULL with one stage */
} nz_problem;

/* The pattern with its rows matched is symmetric. */
static inline bool nz_problem_is_symmetric(const nz_problem *problem)
{
    return !problem->row_of && problem->transposed.start == problem->a.start;
}

static inline int32_t nz_row_of(const nz_problem *problem, int32_t unknown)
{
    return problem->row_of ? problem->row_of[unknown] : unknown;
}
