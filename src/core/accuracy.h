/* What is measured of a matrix and of a solution, and the arithmetic that host and GPU code must
 * agree on. See core/matrix_ops.h for the conventions. */
#pragma once

#include "core/csr.h"
#include "core/engine.h"

#include <math.h>
#include <string.h>

/* Maxima over the rows of a matrix. A row's peak is its largest scaled entry. */
typedef struct nz_survey {
    double norm, scaled_norm;
    double peak, inverse_peak;
    double scale, inverse_scale;
    double diagonal_gap;             /* 1 - |scaled diagonal entry| / peak */
    double asymmetry, non_hermitian; /* scaled |a(i, j) - a(j, i)| / peak, and with conjugation */
    double not_finite, empty, not_positive; /* rows - i, if row i or its diagonal entry is such */
} nz_survey;

/* All that a factorization leaves for the host to judge, fetched in one download. */
typedef struct nz_factor_findings {
    nz_survey rows, columns; /* the second only if the scaling is two-sided */
    nz_factor_report report;
} nz_factor_findings;

typedef struct nz_column_norms {
    double residual, b, x;
    double scaled_residual, scaled_b, scaled_x;
    double unmet; /* the scaled residual as it was written, without the equations that are met */
    double componentwise; /* |b - A x| / (|A| |x| + |b|), row by row (Oettli and Prager, 1964) */
    double
        inverse_least_b; /* over the scaled entries that are not 0; only where some count as met */
} nz_column_norms;

typedef struct nz_verdict {
    double backward_error; /* plain, of the worst column */
    double worst_error;    /* the larger of that and the scaled one */
    double condition;      /* at least this, by the probe */
    uint32_t failing;      /* a bit for each column that misses the goal */
    /* Two flags, wide enough to leave no padding. */
    uint16_t not_finite; /* b is */
    uint16_t doubtful;   /* the probe does not rule out a singular matrix */
} nz_verdict;

typedef struct nz_check {
    nz_verdict verdict;
    double probe; /* the norm of the scaled solution for the probe vector */
    nz_column_norms column[NZ_MAX_WIDTH];
    double factor[NZ_MAX_WIDTH]; /* by which `gather` last multiplied each column */
} nz_check;

/* The checks of a batch are cut down to `width` columns, which their factors follow. */
NZ_ANYWHERE size_t nz_check_bytes(int width)
{
    return offsetof(nz_check, column) + (size_t)width * (sizeof(nz_column_norms) + sizeof(double));
}

NZ_ANYWHERE nz_check *nz_check_of(const nz_check *first, int width, int64_t member)
{
    return (nz_check *)((const char *)first + (size_t)member * nz_check_bytes(width));
}

NZ_ANYWHERE double *nz_check_factors(nz_check *check, int width)
{
    return (double *)(check->column + width);
}

typedef struct nz_goal {
    double normwise;      /* for the plain and the scaled backward error */
    double componentwise; /* infinite if there is none */
    /* Doubt arises when condition * max(worst error, epsilon) * margin reaches 1. No probe: 0. */
    double epsilon, margin;
    /* Nobody waits: the verdict adds to the earlier ones, and doubt does not hold x back. */
    bool queued;
    double smallest; /* the least normal number of x's type */
} nz_goal;

/* The larger of two; NaN if either is. */
NZ_ANYWHERE double nz_worse(double a, double b)
{
    return a > b || a != a ? a : b;
}

/* floor(log2 x) for a normal x > 0; -1023 for a smaller one, and 1024 if it is not finite. */
NZ_ANYWHERE int nz_exponent(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return (int)(bits >> 52 & 0x7ff) - 1023;
}

/* 2^exponent, kept within the range in which its reciprocal is normal too. */
NZ_ANYWHERE double nz_power_of_two(int exponent)
{
    int clamped = exponent < -1022 ? -1022 : exponent > 1022 ? 1022 : exponent;
    uint64_t bits = (uint64_t)(clamped + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* The power of two that brings a norm into [1, 2). */
NZ_ANYWHERE double nz_normalizer(double norm)
{
    return nz_power_of_two(-nz_exponent(norm));
}

/* The reciprocal of such a power. */
NZ_ANYWHERE double nz_inverse_power(double power)
{
    uint64_t bits;
    memcpy(&bits, &power, sizeof bits);
    bits = ((uint64_t)2046 << 52) - bits;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* What a survey gathers over one row's entries. */
typedef struct nz_row_summary {
    double scale;
    double sum, scaled_sum;
    double peak, diagonal, asymmetry, non_hermitian; /* all scaled */
    bool finite, positive;
} nz_row_summary;

/* Quicker than nz_worse, but drops an x that is NaN. */
NZ_ANYWHERE void nz_raise(double *maximum, double x)
{
    *maximum = x > *maximum ? x : *maximum;
}

/* Divides only if the ratio may be larger. */
NZ_ANYWHERE void nz_raise_to_ratio(double *maximum, double numerator, double denominator)
{
    if (__builtin_expect(numerator > *maximum * denominator * (1 - 0x1p-50), 0))
        nz_raise(maximum, numerator / denominator);
}

/* Only `not_finite` means anything once a row is not finite. The diagonal is noted apart. */
NZ_ANYWHERE void nz_note_row(nz_survey *survey, const nz_row_summary *row, int32_t rows_from_here)
{
    nz_raise(&survey->norm, row->sum);
    nz_raise(&survey->scaled_norm, row->scaled_sum);
    nz_raise(&survey->peak, row->peak);
    nz_raise(&survey->scale, row->scale);
    nz_raise(&survey->inverse_scale, nz_inverse_power(row->scale));
    if (row->sum > 0) {
        if (!(row->peak * survey->inverse_peak > 1))
            nz_raise(&survey->inverse_peak, 1 / row->peak);
        if (row->asymmetry + row->non_hermitian > 0) {
            nz_raise_to_ratio(&survey->asymmetry, row->asymmetry, row->peak);
            nz_raise_to_ratio(&survey->non_hermitian, row->non_hermitian, row->peak);
        }
    } else {
        nz_raise(&survey->empty, rows_from_here);
    }
    if (!row->finite)
        nz_raise(&survey->not_finite, rows_from_here);
}

NZ_ANYWHERE void nz_note_diagonal(nz_survey *survey, const nz_row_summary *row,
                                  int32_t rows_from_here)
{
    nz_raise_to_ratio(&survey->diagonal_gap, row->peak - row->diagonal, row->peak);
    if (!row->positive)
        nz_raise(&survey->not_positive, rows_from_here);
}

/* Takes in one row's |b - A x|, |b| and |A| |x|, and returns whether the equation is met to within
 * `met`, componentwise. A NaN is kept as infinity. */
NZ_ANYWHERE bool nz_note_equation(nz_column_norms *norms, double residual, double b, double size,
                                  double scale, double met)
{
    if (!(residual < INFINITY)) {
        residual = INFINITY;
        b = b < INFINITY ? b : INFINITY;
    }
    nz_raise(&norms->residual, residual);
    nz_raise(&norms->b, b);
    nz_raise(&norms->scaled_residual, residual * scale);
    nz_raise(&norms->scaled_b, b * scale);
    nz_raise_to_ratio(&norms->componentwise, residual, size + b);
    bool is_met = met > 0 && residual < met * (size + b);
    nz_raise(&norms->unmet, is_met ? 0 : residual * scale);
    if (met > 0)
        nz_raise(&norms->inverse_least_b, b > 0 ? 1 / (b * scale) : 0);
    return is_met;
}

NZ_ANYWHERE void nz_note_unknown(nz_column_norms *norms, double x, double inverse_scale)
{
    x = x < INFINITY ? x : INFINITY;
    nz_raise(&norms->x, x);
    nz_raise(&norms->scaled_x, x * inverse_scale);
}

/* |r| / (|A| |x| + |b|), of Rigal and Gaches (1967). Infinite if r or x is. */
NZ_ANYWHERE double nz_backward_error(double r, double a, double x, double b)
{
    if (isinf(r) || isinf(x))
        return INFINITY;
    if (r == 0)
        return 0;
    double size = (x == 0 ? 0 : a * x) + b;
    return isinf(size) ? r / a / x : r / size;
}

/* Late in a decaying process, x is rounded as coarsely as the smallest normal number. An x that
 * underflows although b is of ordinary size gets no such allowance. */
NZ_ANYWHERE bool nz_has_decayed(const nz_column_norms *norms, const nz_goal *goal)
{
    return norms->x < goal->smallest && norms->b * goal->epsilon * goal->epsilon < goal->smallest;
}

NZ_ANYWHERE double nz_plain_error(const nz_column_norms *norms, const nz_survey *a,
                                  const nz_goal *goal)
{
    double x = nz_has_decayed(norms, goal) ? goal->smallest : norms->x;
    return nz_backward_error(norms->residual, a->norm, x, norms->b);
}

NZ_ANYWHERE double nz_scaled_error(const nz_column_norms *norms, const nz_survey *a,
                                   const nz_goal *goal)
{
    if (nz_has_decayed(norms, goal))
        return nz_plain_error(norms, a, goal);
    return nz_backward_error(norms->scaled_residual, a->scaled_norm, norms->scaled_x,
                             norms->scaled_b);
}

NZ_ANYWHERE void nz_judge_column(nz_verdict *verdict, const nz_goal *goal, const nz_survey *a,
                                 const nz_column_norms *norms, int column)
{
    double plain = nz_plain_error(norms, a, goal);
    double error = nz_worse(plain, nz_scaled_error(norms, a, goal));
    verdict->backward_error = nz_worse(verdict->backward_error, plain);
    verdict->worst_error = nz_worse(verdict->worst_error, error);
    verdict->not_finite |= norms->b == INFINITY;
    if (!(error <= goal->normwise) ||
        (norms->componentwise > goal->componentwise && !nz_has_decayed(norms, goal)))
        verdict->failing |= (uint32_t)1 << column;
}

/* After the columns. */
NZ_ANYWHERE void nz_judge_probe(nz_verdict *verdict, const nz_goal *goal, const nz_survey *a,
                                double probe)
{
    if (goal->margin == 0)
        return;
    verdict->condition = probe * a->scaled_norm;
    verdict->doubtful =
        !(verdict->condition * nz_worse(verdict->worst_error, goal->epsilon) * goal->margin < 1);
}

/* On the first `width` columns of a check, and its probe. */
NZ_ANYWHERE nz_verdict nz_judge_check(const nz_goal *goal, const nz_survey *a,
                                      const nz_check *check, int width)
{
    nz_verdict verdict;
    memset(&verdict, 0, sizeof verdict);
    for (int j = 0; j < width; j++)
        nz_judge_column(&verdict, goal, a, &check->column[j], j);
    nz_judge_probe(&verdict, goal, a, check->probe);
    return verdict;
}

NZ_ANYWHERE nz_verdict nz_both_verdicts(nz_verdict a, nz_verdict b)
{
    a.backward_error = nz_worse(a.backward_error, b.backward_error);
    a.worst_error = nz_worse(a.worst_error, b.worst_error);
    a.condition = nz_worse(a.condition, b.condition);
    a.failing |= b.failing;
    a.not_finite |= b.not_finite;
    a.doubtful |= b.doubtful;
    return a;
}

NZ_ANYWHERE bool nz_passes(const nz_goal *goal, nz_verdict verdict)
{
    return !verdict.failing && (goal->queued || !verdict.doubtful);
}

/* Entry i of the probe vector: pseudo-random, of either sign and of magnitude in [1/2, 1]. */
NZ_ANYWHERE double nz_probe_entry(int32_t i)
{
    uint32_t bits = ((uint32_t)i + 1) * 0x9e3779b9U;
    bits = (bits ^ (bits >> 15)) * 0x85ebca6bU;
    bits ^= bits >> 13;
    double magnitude = 0.5 + (double)(bits >> 1) * 0x1p-32;
    return bits & 1 ? -magnitude : magnitude;
}
