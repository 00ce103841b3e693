/* Defines THESE_LANES, with the kernels for all types, given VECTOR_BYTES. */
#pragma once

#include "cpu/engine/float_mode.h"
#include "cpu/lanes/crowd.h"
#include "cpu/lanes/lanes.h"

enum { WIDEST_SWEEP = 2 };

#define FOR_PARTS(c) UNROLLED_FOR (int c = 0; (c) < PARTS; (c)++)
#define FOR_COLUMNS(j) UNROLLED_FOR (int j = 0; (j) < width; (j)++)

#define number FN(number)
#define wides FN(wides)

#define NZ_BODY "cpu/lanes/body.inc"
#include "core/each_type.h"

#define INSTANCE(name, type) ((__typeof__(&name##_d) const[])NZ_BY_TYPE(name))[type]

static crowd slice_of(const nz_context *ctx)
{
    return crowd_of(ctx->slice.members, ctx->slice.skip);
}

static nz_status assemble(nz_context *ctx, const nz_entry_map *map, nz_dense entries, void *values)
{
    INSTANCE(assemble, entries.type)(slice_of(ctx), *map, entries, values);
    return NZ_OK;
}

static nz_status shift(nz_context *ctx, const nz_csr *a, nz_dense by, nz_type type, void *values)
{
    INSTANCE(shift, type)(slice_of(ctx), a, by, values);
    return NZ_OK;
}

static nz_status survey(nz_context *ctx, const nz_survey_job *job)
{
    INSTANCE(survey, job->a.type)(slice_of(ctx), job);
    return NZ_OK;
}

static nz_status rescale(nz_context *ctx, const nz_operand *a, nz_scale_rule rule,
                         double *new_scale)
{
    INSTANCE(rescale, a->type)(slice_of(ctx), a, rule, new_scale);
    return NZ_OK;
}

static nz_status gather(nz_context *ctx, const nz_permute_job *job)
{
    INSTANCE(gather, job->vectors.type)(ctx, slice_of(ctx), job);
    return NZ_OK;
}

static nz_status scatter(nz_context *ctx, const nz_permute_job *job)
{
    INSTANCE(scatter, job->vectors.type)(ctx, slice_of(ctx), job);
    return NZ_OK;
}

static nz_status residual(nz_context *ctx, const nz_operand *a, nz_dense b, const void *x,
                          double met, void *out, nz_check *check)
{
    INSTANCE(residual, a->type)(ctx, slice_of(ctx), a, b, x, met, out, check);
    return NZ_OK;
}

static nz_status deliver(nz_context *ctx, const nz_goal *goal, const nz_survey *first, int width,
                         nz_check *checks, nz_dense from, nz_dense to)
{
    crowd members = slice_of(ctx);
    FOR_LIVE (l, members) {
        nz_check *check = check_at(ctx, checks, l);
        const nz_survey *a = survey_at(first, l);
        nz_verdict verdict = {0};
        for (int j = 0; j < width; j++)
            nz_judge_column(&verdict, goal, a, &check->column[j], j);
        nz_judge_probe(&verdict, goal, a, check->probe);
        check->verdict = verdict;
        if (nz_passes(goal, verdict))
            INSTANCE(copy_member, to.type)(&from, &to, l);
    }
    return NZ_OK;
}

static nz_status worst(nz_context *ctx, const void *first, size_t stride, size_t bytes,
                       void *result)
{
    static const nz_factor_findings zeros; /* the largest of the structs */
    crowd members = slice_of(ctx);
    const char *of_lane[WIDTH];
    FOR_LANES (l)
        of_lane[l] = members.live[l] ? (const char *)first + l * stride : (const char *)&zeros;
    for (size_t place = 0; place < bytes; place += sizeof(uint64_t)) {
        uint64_t largest, word;
        memcpy(&largest, (char *)result + place, sizeof largest);
        FOR_LANES (l) {
            memcpy(&word, of_lane[l] + place, sizeof word);
            largest = NZ_MAX(largest, word);
        }
        memcpy((char *)result + place, &largest, sizeof largest);
    }
    return NZ_OK;
}

static nz_status factor(nz_context *ctx, nz_factors *plan, const void *values,
                        const nz_pivoting *pivoting, const uint8_t *skip, nz_factor_report *reports)
{
    uint64_t mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
    tally found = INSTANCE(factor, plan->type)(plan, values, pivoting);
    nz_swap_float_mode(mode);
    crowd members = crowd_of(ctx->slice.members, skip);
    doubles multiplier =
        plan->exact.kind == NZ_KIND_CHOLESKY ? everywhere(0) : found.multiplier + found.overflow;
    FOR_LIVE (l, members)
        reports[l] =
            (nz_factor_report){.max_multiplier = fabs(multiplier[l]),
                               .breakdown = (int64_t)found.breakdown[l],
                               .negative = plan->exact.kind == NZ_KIND_LDLH ? found.negative[l] : 0,
                               .tiny = found.tiny[l]};
    return NZ_OK;
}

static nz_status solve(nz_context *ctx, const nz_factors *plan, bool transposed, void *x, int width,
                       const uint8_t *skip, void *workspace)
{
    (void)ctx, (void)skip, (void)workspace;
    uint64_t mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
    INSTANCE(solve, plan->type)(plan, transposed, x, width);
    nz_swap_float_mode(mode);
    return NZ_OK;
}

static nz_status make_plan(nz_context *ctx, nz_exact *exact, nz_type type, int32_t members,
                           nz_factors **out)
{
    (void)members;
    return nz_lanes_plan(ctx, exact, type, WIDTH, out);
}

static nz_status multiply_pivots(nz_context *ctx, const nz_determinant_job *job,
                                 nz_long_product *products)
{
    const nz_factors *plan = job->factors;
    for (int l = 0; l < ctx->slice.members; l++) {
        nz_long_product inverse = {{1, 0}, 0};
        for (int32_t p = 0; p < plan->exact.n; p++)
            inverse =
                nz_long_times(inverse, nz_lengthen(INSTANCE(inverse_pivot, plan->type)(plan, p, l),
                                                   nz_scales_exponent(job, p * WIDTH + l)));
        products[l] = nz_long_reciprocal(inverse);
    }
    return NZ_OK;
}

static const nz_matrix_ops passes = {.assemble = assemble,
                                     .shift = shift,
                                     .survey = survey,
                                     .rescale = rescale,
                                     .gather = gather,
                                     .scatter = scatter,
                                     .residual = residual,
                                     .deliver = deliver,
                                     .worst = worst};

static const nz_engine engine = {.destroy = nz_lanes_destroy,
                                 .factor = factor,
                                 .workspace_bytes = nz_no_workspace,
                                 .solve = solve,
                                 .replicate = nz_lanes_replicate};

const nz_lanes THESE_LANES = {WIDTH,     &passes,         &engine, nz_lanes_suit,
                              make_plan, multiply_pivots, NULL};
