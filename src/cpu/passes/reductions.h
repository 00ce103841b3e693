/* From the lanes of norms.h, which hold rows or columns, to the findings of one matrix. */
#pragma once

#include "cpu/passes/kernels.h"
#include "cpu/passes/norms.h"
#include "cpu/passes/windows.h"

/* From a vector of parts for each row to a lane for each. */
INLINE row_summaries sum_up_rows(const row_summaries *folded, bool thorough, bool is_complex)
{
    row_summaries rows = {0};
    doubles each[WIDTH];
#define SUM_UP(figure, reduce)                                                                     \
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)                                                       \
        each[i] = folded[i].figure;                                                                \
    rows.figure = reduce(each)
    SUM_UP(sum, sum_lanes_d);
    SUM_UP(scaled_sum, sum_lanes_d);
    SUM_UP(peak, greatest_lanes);
    if (thorough) {
        SUM_UP(diagonal, sum_lanes_d);
        SUM_UP(positive, sum_lanes_d);
        SUM_UP(asymmetry, greatest_lanes);
        SUM_UP(non_hermitian, greatest_lanes);
        rows.non_hermitian = is_complex ? rows.non_hermitian : rows.asymmetry;
    }
#undef SUM_UP
    return rows;
}

/* `count` rows from `first` on; the other lanes are zero. */
INLINE void note_some_rows(survey_lanes *s, const nz_operand *a, int64_t first, int64_t count,
                           bool thorough, row_summaries rows)
{
    doubles from_end =
        (double)(a->csr.rows - first) - __builtin_convertvector(lane_numbers_d(), doubles);
    from_end = only_where(first_lanes(count), from_end);
    rows.scale = either(first_lanes(count), load_first(a->row_scale + first, count),
                        everywhere(a->row_scale[first]));
    note_rows(s, rows, from_end);
    if (thorough) {
        note_asymmetry(s, rows);
        note_diagonals(s, rows, from_end);
    }
}

static void merge_survey(const nz_survey_job *job, const survey_lanes *s, bool alone)
{
    nz_survey *to = job->survey;
    nz_merge_maximum(&to->norm, greatest(s->norm), alone);
    nz_merge_maximum(&to->scaled_norm, greatest(s->scaled_norm), alone);
    nz_merge_maximum(&to->peak, greatest(s->peak), alone);
    nz_merge_maximum(&to->inverse_peak, greatest(inverse_peaks(s)), alone);
    nz_merge_maximum(&to->scale, greatest(s->scale), alone);
    nz_merge_maximum(&to->inverse_scale, greatest(inverse_scales(s)), alone);
    nz_merge_maximum(&to->empty, greatest(s->empty), alone);
    if (job->mirror != NZ_MIRROR_NONE) {
        nz_merge_maximum(&to->asymmetry, greatest(s->asymmetry), alone);
        nz_merge_maximum(&to->non_hermitian, greatest(s->non_hermitian), alone);
    }
    if (job->diagonal) {
        nz_merge_maximum(&to->diagonal_gap, greatest(s->diagonal_gap), alone);
        nz_merge_maximum(&to->not_positive, greatest(s->not_positive), alone);
    }
}

/* Merges one lane, or with -1 all, into a column's norms. */
static void merge_norms(nz_column_norms *to, const norm_lanes *n, int lane, bool alone)
{
    for (int k = 0; k < NORMS; k++)
        nz_merge_maximum((double *)to + k, lane < 0 ? greatest(n->all[k]) : n->all[k][lane], alone);
}
