/* The members of a slice as the lanes of a vector, and the way from the lanes to each member's own
 * findings. */
#pragma once

#include "core/scalar.h"
#include "cpu/fetch.h"
#include "cpu/lanes/plan.h"
#include "cpu/passes/norms.h"

#define FOR_LANES(l) UNROLLED_FOR (int l = 0; (l) < WIDTH; (l)++)

/* The members that a kernel takes at once: a vector of those in a slice. A slice's arrays are too
 * short for the processor to see them coming, so a pass that uses one asks for the same place in
 * the next slice's. */
typedef struct crowd {
    truths live;
    int first, count; /* the member in lane 0, and the lanes that hold one */
    bool whole;       /* every lane is live */
    int64_t room;     /* as in the slice */
    int64_t ahead;    /* the members from these to those that are fetched ahead; may be 0 */
} crowd;

/* The first vector from member `first` on that has a live lane. Without one, `count` is 0. */
static crowd crowd_from(const nz_slice *slice, const uint8_t *skip, int first)
{
    for (; first < slice->members; first += WIDTH) {
        int count = NZ_MIN(slice->members - first, (int)WIDTH), live_count = count;
        truths live = ~(truths){0};
        if (skip || count < WIDTH) {
            live_count = 0;
            FOR_LANES (l) {
                live[l] = l < count && !(skip && skip[first + l]) ? -1 : 0;
                live_count -= (int)live[l];
            }
        }
        if (live_count > 0)
            return (crowd){live,        first,
                           count,       live_count == WIDTH,
                           slice->room, slice->next ? slice->room : 0};
    }
    return (crowd){0};
}

#define FOR_CROWDS(members, slice, skip)                                                           \
    for (crowd members = crowd_from(slice, skip, 0); (members).count > 0;                          \
         (members) = crowd_from(slice, skip, (members).first + WIDTH))

#define FOR_LIVE(l, members)                                                                       \
    for (int l = 0; (l) < WIDTH; (l)++)                                                            \
        if ((members).whole || (members).live[l])

/* The place of the crowd's scalars number k in an interleaved array. */
INLINE int64_t interleaved(const crowd *members, int64_t k)
{
    return k * members->room + members->first;
}

INLINE doubles *scales_at(const crowd *members, const double *scales, int64_t i)
{
    return (doubles *)(scales + interleaved(members, i));
}

INLINE void fetch_scales_ahead(const crowd *members, const double *scales, int64_t n, int64_t i)
{
    if (scales)
        nz_fetch_for_later(scales_at(members, scales, i),
                           members->ahead * 2 * n * (int64_t)sizeof(double), sizeof(doubles));
}

/* Where each lane finds its member of a view. Those without one read the first lane's. */
typedef struct reach {
    int64_t offset[WIDTH];
    bool together; /* the lanes' scalars follow one another */
    int64_t ahead; /* in scalars */
} reach;

INLINE reach reach_of(const nz_dense *view, const crowd *members)
{
    reach found = {.together = view->batch_stride == 1 && members->count == WIDTH,
                   .ahead = members->ahead * view->batch_stride};
    FOR_LANES (l)
        found.offset[l] = (members->first + (l < members->count ? l : 0)) * view->batch_stride;
    return found;
}

INLINE nz_check *check_at(const nz_context *ctx, const nz_check *first, const crowd *members,
                          int lane)
{
    return nz_check_of(first, ctx->slice.check_width, members->first + lane);
}

INLINE nz_survey *survey_at(const nz_survey *first, const crowd *members, int lane)
{
    return (nz_survey *)((const nz_factor_findings *)first + members->first + lane);
}

/* What becomes an nz_factor_report. `overflow` is NaN after one, and 0 otherwise. */
typedef struct tally {
    doubles multiplier, overflow, breakdown;
    truths negative, tiny;
} tally;

/* Batches never choose a method, so they go without the diagonal. */
INLINE void store_surveys(crowd members, const survey_lanes *found, doubles not_finite,
                          nz_survey *first)
{
    doubles inverse_peak = inverse_peaks(found), inverse_scale = inverse_scales(found);
    FOR_LIVE (l, members) {
        nz_survey *own = survey_at(first, &members, l);
        nz_fetch_for_later(own, members.ahead * (int64_t)sizeof(nz_factor_findings), sizeof *own);
        *own = (nz_survey){found->norm[l],
                           found->scaled_norm[l],
                           found->peak[l],
                           inverse_peak[l],
                           found->scale[l],
                           inverse_scale[l],
                           .asymmetry = found->asymmetry[l],
                           .non_hermitian = found->non_hermitian[l],
                           .not_finite = not_finite[l]};
    }
}

static doubles next_scales(nz_scale_rule rule, doubles present, doubles size)
{
    if (rule == NZ_SCALE_ROW)
        return either((size > 0) & (size < INFINITY), inverse_power(power_below(size)), present);
    FOR_LANES (l)
        present[l] = nz_next_scale(rule, present[l], size[l]);
    return present;
}

INLINE void store_norms(const nz_context *ctx, crowd members, const norm_lanes *norms,
                        nz_check *first, int column)
{
    FOR_LIVE (l, members) {
        double *own = (double *)&check_at(ctx, first, &members, l)->column[column];
        UNROLLED_FOR (int k = 0; k < NORMS; k++)
            own[k] = norms->all[k][l];
    }
}

INLINE doubles multipliers(const crowd *members, const nz_permute_job *job, int32_t i)
{
    doubles scale = job->scale ? *scales_at(members, job->scale, i) : everywhere(1);
    return job->undo ? scale * inverse_power(*scales_at(members, job->undo, i)) : scale;
}

/* Also records them in the checks. */
INLINE doubles column_factors(const nz_context *ctx, crowd members, const nz_permute_job *job,
                              int column)
{
    doubles factors = everywhere(1);
    if (!job->correction)
        return factors;
    FOR_LIVE (l, members) {
        nz_check *check = check_at(ctx, job->check, &members, l);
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
        nz_check *check = check_at(ctx, job->check, &members, l);
        (*undo)[l] = nz_inverse_power(nz_check_factors(check, ctx->slice.check_width)[column]);
        if (!((job->active ? job->active : check->verdict.failing) >> column & 1))
            members.live[l] = members.whole = false;
    }
    return members;
}
