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

#define FOR_SLICE(members, ctx) FOR_CROWDS (members, &(ctx)->slice, (ctx)->slice.skip)

static nz_status assemble(nz_context *ctx, const nz_entry_map *map, nz_dense entries, void *values)
{
    FOR_SLICE (members, ctx)
        INSTANCE(assemble, entries.type)(&members, *map, entries, values);
    return NZ_OK;
}

static nz_status shift(nz_context *ctx, const nz_csr *a, nz_dense by, nz_type type, void *values)
{
    FOR_SLICE (members, ctx)
        INSTANCE(shift, type)(members, a, by, values);
    return NZ_OK;
}

static nz_status survey(nz_context *ctx, const nz_survey_job *job)
{
    FOR_SLICE (members, ctx)
        INSTANCE(survey, job->a.type)(&members, job);
    return NZ_OK;
}

static nz_status rescale(nz_context *ctx, const nz_operand *a, nz_scale_rule rule,
                         double *new_scale)
{
    FOR_SLICE (members, ctx)
        INSTANCE(rescale, a->type)(&members, a, rule, new_scale);
    return NZ_OK;
}

static nz_status gather(nz_context *ctx, const nz_permute_job *job)
{
    FOR_SLICE (members, ctx)
        INSTANCE(gather, job->vectors.type)(ctx, &members, job);
    return NZ_OK;
}

static nz_status scatter(nz_context *ctx, const nz_permute_job *job)
{
    FOR_SLICE (members, ctx)
        INSTANCE(scatter, job->vectors.type)(ctx, &members, job);
    return NZ_OK;
}

static nz_status residual(nz_context *ctx, const nz_operand *a, nz_dense b, const void *x,
                          double met, void *out, nz_check *check)
{
    FOR_SLICE (members, ctx)
        INSTANCE(residual, a->type)(ctx, &members, a, b, x, met, out, check);
    return NZ_OK;
}

/* Leaves those members live that pass. */
static void judge(const nz_context *ctx, const nz_goal *goal, const nz_survey *surveys, int width,
                  nz_check *checks, crowd *members)
{
    int64_t check_bytes = (int64_t)nz_check_bytes(ctx->slice.check_width);
    FOR_LIVE (l, *members) {
        nz_check *check = check_at(ctx, checks, members, l);
        const nz_survey *a = survey_at(surveys, members, l);
        nz_fetch_for_later(a, members->ahead * (int64_t)sizeof(nz_factor_findings), 1);
        nz_fetch_for_later(check, members->ahead * check_bytes, nz_check_bytes(1));
        nz_verdict verdict = nz_judge_check(goal, a, check, width);
        check->verdict = verdict;
        if (!nz_passes(goal, verdict))
            members->live[l] = members->whole = false;
    }
}

static nz_status deliver(nz_context *ctx, const nz_goal *goal, const nz_survey *surveys, int width,
                         nz_check *checks, nz_dense from, nz_dense to)
{
    FOR_SLICE (members, ctx) {
        judge(ctx, goal, surveys, width, checks, &members);
        INSTANCE(copy_out, to.type)(&members, from, to);
    }
    return NZ_OK;
}

typedef uint64_t words __attribute__((vector_size(NZ_MIN(VECTOR_BYTES, 32))));

INLINE words larger_words(words a, words b)
{
#if VECTOR_BYTES == 64
    return (words)_mm256_max_epu64((__m256i)a, (__m256i)b);
#else
    return a ^ ((a ^ b) & (words)(b > a));
#endif
}

/* The structs have at least a vector of words, so the last one may overlap that before it. */
static nz_status worst(nz_context *ctx, const void *first, size_t stride, size_t bytes,
                       void *result)
{
    const nz_slice slice = ctx->slice;
    for (size_t done = 0; done < bytes; done += sizeof(words)) {
        size_t place = NZ_MIN(done, bytes - sizeof(words));
        words largest, own;
        memcpy(&largest, (char *)result + place, sizeof largest);
        for (int32_t m = 0; m < slice.members; m++) {
            memcpy(&own, (const char *)first + m * stride + place, sizeof own);
            if (!slice.skip || !slice.skip[m])
                largest = larger_words(largest, own);
        }
        memcpy((char *)result + place, &largest, sizeof largest);
    }
    return NZ_OK;
}

/* The crowd's share of a replica. */
INLINE nz_factors factors_of(const nz_context *ctx, const nz_factors *replica, int first)
{
    nz_factors own = *replica;
    nz_lanes_place(&own, (char *)replica->d + (size_t)(first / WIDTH) * replica->bytes_of_crowd);
    own.ahead = ctx->slice.next ? (intptr_t)ctx->slice.next - (intptr_t)replica : 0;
    nz_fetch_for_later(replica, own.ahead, sizeof *replica);
    return own;
}

static void store_reports(crowd members, nz_kind kind, tally found, nz_factor_report *reports)
{
    doubles multiplier =
        kind == NZ_KIND_CHOLESKY ? everywhere(0) : found.multiplier + found.overflow;
    FOR_LIVE (l, members) {
        nz_factor_report *report = reports + members.first + l;
        nz_fetch_for_later(report, members.ahead * (int64_t)sizeof *report, 1);
        *report = (nz_factor_report){.max_multiplier = fabs(multiplier[l]),
                                     .breakdown = (int64_t)found.breakdown[l],
                                     .negative = kind == NZ_KIND_LDLH ? found.negative[l] : 0,
                                     .tiny = found.tiny[l]};
    }
}

static nz_status factor(nz_context *ctx, nz_factors *plan, const void *values,
                        const nz_pivoting *pivoting, const uint8_t *skip, nz_factor_report *reports)
{
    uint64_t mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
    FOR_CROWDS (members, &ctx->slice, skip) {
        nz_factors own = factors_of(ctx, plan, members.first);
        store_reports(members, plan->exact.kind,
                      INSTANCE(factor, plan->type)(&own, &members, values, pivoting), reports);
    }
    nz_swap_float_mode(mode);
    return NZ_OK;
}

static nz_status solve(nz_context *ctx, const nz_factors *plan, bool transposed, void *x, int width,
                       const uint8_t *skip, void *workspace)
{
    (void)workspace;
    uint64_t mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
    FOR_CROWDS (members, &ctx->slice, skip) {
        nz_factors own = factors_of(ctx, plan, members.first);
        INSTANCE(solve, plan->type)(&own, &members, transposed, x, width);
    }
    nz_swap_float_mode(mode);
    return NZ_OK;
}

static nz_status make_plan(nz_context *ctx, nz_exact *exact, nz_type type, int32_t members,
                           nz_factors **out)
{
    return nz_lanes_plan(ctx, exact, type, WIDTH, members / WIDTH, out);
}

static nz_status multiply_pivots(nz_context *ctx, const nz_determinant_job *job,
                                 nz_long_product *products)
{
    for (int m = 0; m < ctx->slice.members; m++) {
        nz_factors own = factors_of(ctx, job->factors, m);
        nz_long_product inverse = {{1, 0}, 0};
        for (int32_t p = 0; p < own.exact.n; p++)
            inverse = nz_long_times(
                inverse, nz_lengthen(INSTANCE(inverse_pivot, own.type)(&own, p, m % WIDTH),
                                     nz_scales_exponent(job, (int64_t)p * ctx->slice.room + m)));
        products[m] = nz_long_reciprocal(inverse);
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

const nz_lanes THESE_LANES = {.count = WIDTH,
                              .matrix = &passes,
                              .engine = &engine,
#if VECTOR_BYTES == 64
                              .narrower = &nz_avx2_lanes,
#endif

                              .suit = nz_lanes_suit,
                              .plan = make_plan,
                              .multiply_pivots = multiply_pivots};
