/* The members of a slice as the lanes of a vector, and the way from the lanes to each member's own
 * findings. */
#pragma once

#include "core/scalar.h"
#include "cpu/lanes/plan.h"
#include "cpu/passes/norms.h"

#define FOR_LANES(l) UNROLLED_FOR (int l = 0; (l) < WIDTH; (l)++)

/* The members of a slice that a pass is for. */
typedef struct crowd {
    int count;
    truths live;
    bool whole; /* every lane is live */
} crowd;

INLINE crowd crowd_of(int count, const uint8_t *skip)
{
    crowd members = {count, .whole = count == WIDTH && !skip};
    if (members.whole)
        return (crowd){count, ~members.live, true};
    FOR_LANES (l)
        members.live[l] = l < count && !(skip && skip[l]) ? -1 : 0;
    return members;
}

#define FOR_LIVE(l, members)                                                                       \
    for (int l = 0; (l) < WIDTH; (l)++)                                                            \
        if ((members).live[l])

/* Where each lane finds its member of a view. Those without one read the first. */
typedef struct reach {
    int64_t offset[WIDTH];
    bool together; /* the lanes' scalars follow one another */
} reach;

static reach reach_of(const nz_dense *view, const crowd *members)
{
    reach found = {.together = view->batch_stride == 1 && members->count == WIDTH};
    FOR_LANES (l)
        found.offset[l] = l < members->count ? l * view->batch_stride : 0;
    return found;
}

static nz_check *check_at(const nz_context *ctx, const nz_check *first, int lane)
{
    return nz_check_of(first, ctx->slice.check_width, lane);
}

static nz_survey *survey_at(const nz_survey *first, int lane)
{
    return (nz_survey *)((const nz_factor_findings *)first + lane);
}

/* What becomes an nz_factor_report. `overflow` is NaN after one, and 0 otherwise. */
typedef struct tally {
    doubles multiplier, overflow, breakdown;
    truths negative, tiny;
} tally;

/* Batches never choose a method, so they go without the diagonal. */
static void store_surveys(crowd members, const survey_lanes *found, doubles not_finite,
                          nz_survey *first)
{
    doubles inverse_peak = inverse_peaks(found), inverse_scale = inverse_scales(found);
    FOR_LIVE (l, members)
        *survey_at(first, l) = (nz_survey){found->norm[l],
                                           found->scaled_norm[l],
                                           found->peak[l],
                                           inverse_peak[l],
                                           found->scale[l],
                                           inverse_scale[l],
                                           .asymmetry = found->asymmetry[l],
                                           .non_hermitian = found->non_hermitian[l],
                                           .not_finite = not_finite[l]};
}

static doubles next_scales(nz_scale_rule rule, doubles present, doubles size)
{
    if (rule == NZ_SCALE_ROW)
        return either((size > 0) & (size < INFINITY), inverse_power(power_below(size)), present);
    FOR_LANES (l)
        present[l] = nz_next_scale(rule, present[l], size[l]);
    return present;
}

static void store_norms(const nz_context *ctx, crowd members, const norm_lanes *norms,
                        nz_check *first, int column)
{
    FOR_LIVE (l, members) {
        double *own = (double *)&check_at(ctx, first, l)->column[column];
        UNROLLED_FOR (int k = 0; k < NORMS; k++)
            own[k] = norms->all[k][l];
    }
}

INLINE doubles multipliers(const nz_permute_job *job, int32_t i)
{
    doubles scale = job->scale ? ((const doubles *)job->scale)[i] : everywhere(1);
    return job->undo ? scale * inverse_power(((const doubles *)job->undo)[i]) : scale;
}

/* Also records them in the checks. */
static doubles column_factors(const nz_context *ctx, crowd members, const nz_permute_job *job,
                              int column)
{
    doubles factors = everywhere(1);
    if (!job->correction)
        return factors;
    FOR_LIVE (l, members) {
        nz_check *check = check_at(ctx, job->check, l);
        factors[l] = nz_normalizer(check->column[column].unmet);
        nz_check_factors(check, ctx->slice.check_width)[column] = factors[l];
    }
    return factors;
}

/* The members for which the column is active, and the reciprocals of their factors. */
static crowd being_corrected(const nz_context *ctx, crowd members, const nz_permute_job *job,
                             int column, doubles *undo)
{
    FOR_LIVE (l, members) {
        nz_check *check = check_at(ctx, job->check, l);
        (*undo)[l] = nz_inverse_power(nz_check_factors(check, ctx->slice.check_width)[column]);
        if (!((job->active ? job->active : check->verdict.failing) >> column & 1))
            members.live[l] = members.whole = false;
    }
    return members;
}
