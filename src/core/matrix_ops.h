/* The passes over matrices and vectors that each back end offers, so that the solver's policy is
 * written once. All pointers are to the back end's memory, except those to the jobs themselves.
 *
 * Every reduction is a maximum of doubles that are not negative, in which NaN beats all else. So
 * results start from zero, and depend on neither threads nor timing. Norms are infinity norms.
 * "Scaled" refers to the equilibrated system (R A C) (C^-1 x) = R b, where the diagonal matrices R
 * and C hold powers of two.
 *
 * If ctx->slice has members, the passes from `assemble` on run over each that it does not skip.
 * Views then carry their batch strides, and other arrays hold one member after another: 2 n scales
 * each, a survey in each nz_factor_findings, and checks as nz_check_of finds them. The CPU's usual
 * passes get one member at a time instead, as a single system. */
#pragma once

#include "core/accuracy.h"
#include "core/backend.h"
#include "core/csr.h"

#include <nonzero/dense.h>

/* Which of the caller's entries add up to each cell of a pattern. A source is twice the entry's
 * index, plus 1 if the entry is to be conjugated. */
typedef struct nz_entry_map {
    int64_t cells;
    const int64_t *start;  /* cells + 1; NULL if source[k] is the only one of cell k */
    const int64_t *source; /* NULL if cell k is entry k */
} nz_entry_map;

/* The source of a cell that the caller does not store. */
enum { NZ_NO_SOURCE = -1 };

/* A matrix by rows, or a transposed one that reads the values of the original in place. */
typedef struct nz_operand {
    nz_csr csr;
    int64_t nnz;
    /* If transposed, entry p is values[origin[csr.col[p]] + offset[p]]. Otherwise both are NULL. */
    const int64_t *origin;
    const int32_t *offset;
    nz_type type;
    const void *values;
    bool conjugate;
    const double *row_scale, *col_scale;
} nz_operand;

/* Where entry p, which is in column `col`, lies in the values. */
NZ_ANYWHERE int64_t nz_value_place(const nz_operand *a, int64_t p, int32_t col)
{
    return a->origin ? a->origin[col] + a->offset[p] : p;
}

/* How a survey finds a(j, i) for the entry a(i, j). */
typedef enum nz_mirror {
    NZ_MIRROR_NONE,    /* it does not, and reports no asymmetry */
    NZ_MIRROR_SAME,    /* it is known to be a(i, j) */
    NZ_MIRROR_LOOK_UP, /* it is entry mirror_offset[p] of row j */
} nz_mirror;

typedef struct nz_survey_job {
    nz_operand a; /* transposed only if nothing is written and nothing mirrored */
    nz_mirror mirror;
    const int32_t *mirror_offset;
    void *copy;    /* receives the values as they are; may be NULL */
    void *scaled;  /* receives R A C; may be NULL */
    bool diagonal; /* is surveyed too; only if nothing is written */
    bool narrow;   /* `scaled` is in single precision although A is not */
    nz_survey *survey;
} nz_survey_job;

/* What a row's new scale is. Each is rounded to a power of two; an empty row keeps its scale. */
typedef enum nz_scale_rule {
    NZ_SCALE_ONE,
    NZ_SCALE_DIAGONAL, /* 1 / sqrt |a(i, i)|, or 1 where that is zero */
    NZ_SCALE_ROW,      /* what makes the largest scaled entry 1 */
    NZ_SCALE_HALFWAY,  /* the geometric mean of that and the present one: a sweep of Ruiz's */
} nz_scale_rule;

/* `size` is |a(i, i)| for NZ_SCALE_DIAGONAL, and otherwise the largest entry in row i of A C. */
NZ_ANYWHERE double nz_next_scale(nz_scale_rule rule, double present, double size)
{
    if (rule == NZ_SCALE_ONE || !(size > 0) || isinf(size))
        return rule == NZ_SCALE_ONE || rule == NZ_SCALE_DIAGONAL ? 1 : present;
    if (rule == NZ_SCALE_ROW)
        return nz_normalizer(size);
    int from = rule == NZ_SCALE_DIAGONAL ? 0 : nz_exponent(present);
    return nz_power_of_two((from - nz_exponent(size)) >> 1);
}

/* Moves vectors between the caller's numbering and the row-major `work` of an engine's solve, whose
 * row p is row order[p] of `vectors`. */
typedef struct nz_permute_job {
    nz_dense vectors;
    const int32_t *order;
    /* By row of `vectors`, and NULL for ones. `scale` multiplies the vectors, and `undo` divides
     * them and the probe: it serves a factor of the unscaled matrix. */
    const double *scale, *undo;
    bool conjugate;
    void *work;
    bool narrow; /* `work` is in single precision although `vectors` is not */
    bool probe;  /* `work` has one more column, for nz_probe_entry */
    /* A correction, not a first solution: `gather` brings each column's scaled residual, as `check`
     * has it, near 1; `scatter` undoes that and adds to the columns whose bit is in `active`, or
     * in a slice, if that is 0, to each member's failing ones. */
    bool correction;
    uint32_t active;
    nz_check *check;
    const int32_t *position; /* the inverse of `order`, with which the CPU is faster; may be NULL */
} nz_permute_job;

NZ_ANYWHERE double nz_multiplier(const double *scale, const double *undo, int32_t i)
{
    return (scale ? scale[i] : 1) * (undo ? nz_inverse_power(undo[i]) : 1);
}

NZ_ANYWHERE double nz_column_factor(const nz_permute_job *job, int column)
{
    return job->correction ? nz_normalizer(job->check->column[column].unmet) : 1;
}

struct nz_matrix_ops {
    /* to = alpha from, or to += alpha from; `from` is conjugated first if asked. The views have one
     * shape and any types, except complex to real, and are the same or do not overlap. */
    nz_status (*combine)(nz_context *ctx, double alpha, nz_dense from, bool conjugate, bool add,
                         nz_dense to);

    /* Raises norms[j] to the norm of column j. */
    nz_status (*column_norms)(nz_context *ctx, nz_dense x, double *norms);

    /* Sums the caller's `entries`, a vector, into `values` of the same type, in source order. */
    nz_status (*assemble)(nz_context *ctx, const nz_entry_map *map, nz_dense entries, void *values);

    /* Adds a real vector of either precision to the diagonal, all of which is stored. */
    nz_status (*shift)(nz_context *ctx, const nz_csr *a, nz_dense shift, nz_type type,
                       void *values);

    /* Raises the fields of job->survey, which the caller has zeroed unless it is in a slice. */
    nz_status (*survey)(nz_context *ctx, const nz_survey_job *job);

    /* `new_scale` may be a->row_scale unless a->col_scale is too. */
    nz_status (*rescale)(nz_context *ctx, const nz_operand *a, nz_scale_rule rule,
                         double *new_scale);

    /* `gather` fills `work`, and `scatter` reads it back. That also sets check->probe if there is
     * one, and zeroes the norms that `residual` raises. */
    nz_status (*gather)(nz_context *ctx, const nz_permute_job *job);
    nz_status (*scatter)(nz_context *ctx, const nz_permute_job *job);

    /* Writes R (b - A x), summed in double precision, and raises check->column. b has any strides;
     * x and `residual` are row-major without gaps, of A's type and at most NZ_MAX_WIDTH wide. Zero
     * is written for an equation whose componentwise error is below `met`. */
    nz_status (*residual)(nz_context *ctx, const nz_operand *a, nz_dense b, const void *x,
                          double met, void *residual, nz_check *check);

    /* Sets check->verdict from the probe and `width` columns, and if it is a pass copies `from` to
     * `to`, of one type and shape. This saves a GPU a second wait. */
    nz_status (*deliver)(nz_context *ctx, const nz_goal *goal, const nz_survey *survey, int width,
                         nz_check *check, nz_dense from, nz_dense to);

    /* For slices alone. Each member has a struct of `bytes`, `stride` after the one before. Raises
     * each 64-bit word of `worst` to theirs, as unsigned numbers: so maxima stay maxima, and a word
     * of flags shows whether any member has one. */
    nz_status (*worst)(nz_context *ctx, const void *first, size_t stride, size_t bytes,
                       void *worst);
};
