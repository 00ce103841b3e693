/* A strip is 16 rows that have many columns in common. The union of those is cut into patches of
 * 16, and a warp takes each patch as a small dense matrix, on the tensor cores. So a dense row is
 * fetched once for a strip, and not once for an entry. It goes straight to the registers, and
 * no warp waits for another.
 *
 * The zeros of a patch would spread NaN and infinity to sums that they are no terms of, so any sum
 * that is not finite is formed again from its own terms. */
#pragma once

#include "cuda/products/fragments.cuh"
#include "cuda/products/plan.cuh"

enum { STRIP_ROWS = 16, PATCH_COLS = 16, NO_INDEX = -1 };

/* The lanes of a warp form 8 quads. Quad g has rows g and g + 8 of a patch, one in each half of the
 * strip, and each of its lanes has four adjacent columns. */
enum { QUAD = 4, QUADS = WARP / QUAD, HALVES = STRIP_ROWS / QUADS };

DEVICE int own_quad()
{
    return threadIdx.x % WARP / QUAD;
}

/* A bit for each column in which the row has an entry, and above those the place of the first. */
struct patch_row {
    uint32_t bits;
    __device__ unsigned cells() const
    {
        return bits % (1 << PATCH_COLS);
    }
    __device__ unsigned place() const
    {
        return bits >> PATCH_COLS;
    }
    __device__ bool has_own(int k) const
    {
        return bits >> team_member<QUAD>() * QUAD & 1 << k;
    }
    __device__ unsigned before_own() const
    {
        return votes_before(bits, team_member<QUAD>() * QUAD);
    }
};

struct patch {
    alignas(CHUNK_BYTES) uint32_t cols[PATCH_COLS]; /* a strip's last one is repeated */
    pack<patch_row, HALVES> rows[QUADS];
};

DEVICE int32_t row_in_slot(const nz_csr &a, const int32_t *order, int64_t slot)
{
    return slot >= a.rows ? NO_INDEX : order ? order[slot] : (int32_t)slot;
}

/* The operands of the strip so much later are asked for in advance. */
enum { LEAD = 256 };

/* Each half of the warp has the strip's rows, one a lane. */
DEVICE int32_t own_row(const nz_csr &a, const strip_plan &plan, int strip)
{
    return row_in_slot(a, plan.order, (int64_t)strip * STRIP_ROWS + team_member<STRIP_ROWS>());
}

/* None if the strips are so few that their operands are likely in the cache. */
DEVICE int32_t later_row(const nz_csr &a, const strip_plan &plan, int strip)
{
    return plan.strips > 8 * LEAD ? own_row(a, plan, strip + LEAD) : NO_INDEX;
}

/* The two lanes that have a row ask for a span of bytes that belongs to it. */
DEVICE void prefetch_for_row(const void *from, int bytes)
{
#pragma unroll 1
    for (int k = team_member<WARP>() / STRIP_ROWS * LINE_BYTES; k < bytes; k += 2 * LINE_BYTES)
        prefetch_line((const char *)from + k);
}

/* Asks for as many patches as this strip has, on behalf of one that will begin soon. */
DEVICE void prefetch_patches(const strip_plan &plan, int strip, const patch *first, int count)
{
    enum { DISTANCE = 16 * LEAD };
    if (team_member<WARP>() == 0 && strip + LEAD < plan.strips)
        prefetch_line(plan.first_patch + strip + LEAD);
    const int64_t later = first - plan.patches + DISTANCE + team_member<WARP>();
    if (team_member<WARP>() < count && later < plan.patch_count)
        prefetch_line(plan.patches + later);
}

/* Keeps the compiler from taking an address apart, to form it anew at each use. */
template <typename T>
DEVICE const T *settled(const T *address)
{
#ifdef __CUDA_ARCH__
    asm("" : "+l"(address));
    __builtin_assume(__isGlobal(address));
#endif
    return address;
}

/* Finishes a chunk of row i, whose sums are formed again if they are not finite. */
template <typename X>
DEVICE void finish_checked(const product<X, X> &p, const share<X, X> &s, int64_t i, int64_t column,
                           sums<X> sum)
{
    if (column >= p.width)
        return;
    if (!isfinite(total_of(sum))) {
        sum = {};
#pragma unroll 1
        for (int64_t k = p.csr.start[i]; k < p.csr.start[i + 1]; k++) {
            const char *b = (const char *)(s.b + column) + (uint64_t)p.csr.col[k] * p.b_pitch;
            const sums<X> x = unpacked<X>(*(const raw_chunk *)b);
#pragma unroll
            for (int n = 0; n < per_chunk<X>; n++)
                sum.at[n] += loaded(s.values[k]) * x.at[n];
        }
    }
    finish_chunk(p, s.c, i, column, sum);
}

/* Calls `body` with a value of the job's type, which is one that is summed as floats. */
template <typename Body>
static nz_status with_single_type(const nz_product_job *job, Body body)
{
    return job->b.type == NZ_FLOAT32   ? body(float{})
           : job->b.type == NZ_FLOAT16 ? body(float16{})
                                       : body(bfloat16{});
}
