#include "cpu/lanes/plan.h"

#include "core/processor.h"
#include "core/scalar.h"
#include "cpu/engine/engine.h"
#include "cpu/lanes/lanes.h"

#include <string.h>

const nz_lanes *nz_widest_lanes(void)
{
#if defined(__x86_64__)
    nz_isa isa = nz_widest_isa();
    if (isa != NZ_ISA_BASELINE)
        return isa == NZ_ISA_AVX512 ? &nz_avx512_lanes : &nz_avx2_lanes;
#endif
    return &nz_baseline_lanes;
}

/* The usual engine wins once the fronts fill vectors by themselves. Where a slice's factors are far
 * beyond the cache it does so sooner, unless there are slices for many threads. Lanes that are
 * mostly empty do not pay either. */
bool nz_lanes_suit(const nz_symbolic *symbolic, nz_kind kind, nz_type type, int32_t members)
{
    enum { FEWEST_MEMBERS = 3, MANY_MEMBERS = 64 };
    (void)kind, (void)type;
    double flops_per_entry = symbolic->flops / (double)symbolic->factor_entries;
    bool cached = symbolic->factor_entries <= NZ_LANES_CACHED_ENTRIES;
    double most = members >= MANY_MEMBERS ? 64 : cached ? 48 : 20;
    return members >= FEWEST_MEMBERS && nz_can_find_exact(symbolic) && flops_per_entry <= most;
}

static bool nests(const nz_exact *exact, int32_t k)
{
    const int32_t *start = exact->upper.start + k, *col = exact->upper.col;
    int32_t length = start[2] - start[1], more = start[1] - start[0] - length;
    if (nz_mate_of(exact, k) > k)
        return true;
    return more >= 1 && col[start[0]] == k + 1 &&
           more == (nz_mate_of(exact, k + 1) > k + 1 ? 2 : 1) &&
           memcmp(col + start[1] - length, col + start[1], (size_t)length * sizeof *col) == 0;
}

nz_status nz_lanes_plan(nz_context *ctx, nz_exact *exact, nz_type type, int lanes, int crowds,
                        nz_factors **out)
{
    nz_pool pool = {0};
    nz_factors *plan = nz_take(ctx, &pool, 1, sizeof *plan);
    uint8_t *nested = nz_take(ctx, &pool, exact->n, 1);
    if (pool.failed) {
        nz_pool_free(&pool);
        return nz_out_of_memory(ctx);
    }
    for (int32_t k = exact->n - 1; k >= 0; k--)
        nested[k] = k + 1 < exact->n && nests(exact, k)
                        ? (uint8_t)NZ_MIN(nested[k + 1] + 1, NESTED_ROWS)
                        : 1;
    nz_pool_absorb(&pool, &exact->pool);
    *plan = (nz_factors){.pool = pool,
                         .type = type,
                         .bytes_of_vector = lanes * nz_type_size(type),
                         .exact = *exact,
                         .nested = nested};
    int64_t vectors = nz_lanes_stored_of_l(exact) + exact->upper.start[exact->n] +
                      (exact->mate ? 4 : 2) * (int64_t)exact->n;
    plan->bytes_of_crowd = (size_t)vectors * plan->bytes_of_vector;
    plan->info.bytes = crowds * plan->bytes_of_crowd;
    *out = plan;
    return NZ_OK;
}

nz_status nz_lanes_replicate(nz_context *ctx, const nz_factors *plan, nz_factors **out)
{
    size_t header = (size_t)nz_round_up(sizeof *plan, NZ_CACHE_LINE);
    nz_pool pool = {0};
    nz_factors *replica = nz_take(ctx, &pool, 1, header + plan->info.bytes);
    if (!replica)
        return nz_out_of_memory(ctx);
    *replica = *plan;
    replica->pool = pool;
    nz_lanes_place(replica, (char *)replica + header);
    *out = replica;
    return NZ_OK;
}

void nz_lanes_destroy(nz_factors *plan)
{
    if (plan)
        nz_pool_free(&plan->pool);
}
