/* The notes of core/accuracy.h, taken in each lane of a vector. */
#pragma once

#include "core/accuracy.h"
#include "cpu/passes/doubles.h"

/* As nz_row_summary, but for `finite`. */
typedef struct {
    doubles scale, sum, scaled_sum, peak;
    doubles diagonal, positive, asymmetry, non_hermitian;
} row_summaries;

/* As nz_survey, but for `not_finite`; `norm` is infinite if that may be set. */
typedef struct {
    doubles norm, scaled_norm, peak, least_peak, scale, least_scale;
    doubles diagonal_gap, asymmetry, non_hermitian, empty, not_positive;
} survey_lanes;

INLINE survey_lanes survey_of_no_rows(void)
{
    return (survey_lanes){.least_peak = everywhere(INFINITY), .least_scale = everywhere(INFINITY)};
}

INLINE doubles inverse_peaks(const survey_lanes *s)
{
    return 1 / s->least_peak;
}

INLINE doubles inverse_scales(const survey_lanes *s)
{
    return 1 / s->least_scale;
}

/* `from_end` counts the rows from each to the matrix's last. */
INLINE void note_rows(survey_lanes *s, row_summaries rows, doubles from_end)
{
    truths filled = rows.sum > 0;
    s->norm = raised(s->norm, at_most_infinite(rows.sum));
    s->scaled_norm = raised(s->scaled_norm, rows.scaled_sum);
    s->peak = raised(s->peak, rows.peak);
    s->least_peak = lowered(s->least_peak, either(filled, rows.peak, everywhere(INFINITY)));
    s->scale = raised(s->scale, rows.scale);
    s->least_scale = lowered(s->least_scale, rows.scale);
    s->empty = raised(s->empty, only_where(~filled, from_end));
}

INLINE void note_asymmetry(survey_lanes *s, row_summaries rows)
{
    truths filled = rows.sum > 0;
    s->asymmetry =
        raised(s->asymmetry, ratio_where(filled & (rows.asymmetry > 0), rows.asymmetry, rows.peak));
    s->non_hermitian = raised(s->non_hermitian, ratio_where(filled & (rows.non_hermitian > 0),
                                                            rows.non_hermitian, rows.peak));
}

INLINE void note_diagonals(survey_lanes *s, row_summaries rows, doubles from_end)
{
    s->diagonal_gap =
        raised(s->diagonal_gap, ratio_where(rows.peak > 0, rows.peak - rows.diagonal, rows.peak));
    s->not_positive = raised(s->not_positive, only_where(rows.positive == 0, from_end));
}

enum { NORMS = sizeof(nz_column_norms) / sizeof(double) };

/* As nz_column_norms. */
typedef union {
    struct {
        doubles residual, b, x, scaled_residual, scaled_b, scaled_x;
        doubles unmet, componentwise, inverse_least_b;
    };
    doubles all[NORMS];
} norm_lanes;

/* Gives the equations that are met. */
INLINE truths note_equations(norm_lanes *n, doubles residual, doubles b, doubles size,
                             doubles scale, double met)
{
    residual = at_most_infinite(residual);
    b = at_most_infinite(b);
    n->residual = raised(n->residual, residual);
    n->b = raised(n->b, b);
    n->scaled_residual = raised(n->scaled_residual, residual * scale);
    n->scaled_b = raised(n->scaled_b, b * scale);
    n->componentwise = raised(n->componentwise, ratio_where(residual > 0, residual, size + b));
    truths is_met = {0};
    if (met > 0) {
        is_met = residual < met * (size + b);
        n->inverse_least_b =
            raised(n->inverse_least_b, ratio_where(b > 0, everywhere(1), b * scale));
    }
    n->unmet = raised(n->unmet, only_where(~is_met, residual * scale));
    return is_met;
}

INLINE void note_unknowns(norm_lanes *n, doubles x, doubles scale)
{
    x = at_most_infinite(x);
    n->x = raised(n->x, x);
    n->scaled_x = raised(n->scaled_x, x * inverse_power(scale));
}
