/* The sampled product by strips. A warp keeps its strip's rows of the left factor in registers, and
 * collects each row's results in shared memory, so that they are written in whole sectors. */
#include "cuda/products/strips.cuh"

/* Inner products advance by a slice of the dense rows, of which a lane has a few chunks. */
enum { PER_LANE = SLICE / QUAD };

/* Two fragments for each of a lane's chunks. */
template <typename X>
struct left_slice {
    fragment<X, 4> of[PER_LANE][2];
};

DEVICE raw_chunk chunk_or_zeros(const void *row, int first, int k, int chunks)
{
    const int at = first + QUAD * k + team_member<QUAD>();
    return at < chunks ? ((const raw_chunk *)row)[at] : raw_chunk{};
}

template <typename X>
DEVICE left_slice<X> read_left(const X *upper_row, const X *lower_row, int first, int chunks)
{
    left_slice<X> slice;
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
        const raw_chunk upper = chunk_or_zeros(upper_row, first, k, chunks);
        const raw_chunk lower = chunk_or_zeros(lower_row, first, k, chunks);
#pragma unroll
        for (int n = 0; n < 4; n += 2)
            slice.of[k][n / 2] =
                fragment_of<X, 4>({upper.at[n], lower.at[n], upper.at[n + 1], lower.at[n + 1]});
    }
    return slice;
}

template <typename X>
DEVICE float sum_plainly(const X *left, const X *right, int64_t count)
{
    float sum = 0;
#pragma unroll 1
    for (int64_t k = 0; k < count; k++)
        sum += loaded(left[k]) * loaded(right[k]);
    return sum;
}

/* A warp's results that are yet to be written. */
enum { HELD = 32 };

struct alignas(16) held_row {
    int64_t first; /* in the matrix */
    int32_t count, row;
};

struct tray {
    held_row rows[STRIP_ROWS];
    float sums[STRIP_ROWS][HELD + 4];
};

template <typename X>
DEVICE void empty_tray(const product<X, X> &p, const share<X, X> &s, tray *held,
                       int (&count)[HALVES])
{
    enum { LANES = 8 };
    if (team_member<QUAD>() < HALVES)
        held->rows[own_quad() + team_member<QUAD>() * QUADS].count =
            team_member<QUAD>() ? count[1] : count[0];
    __syncwarp();
#pragma unroll 1
    for (int i = team_member<WARP>() / LANES; i < STRIP_ROWS; i += WARP / LANES) {
        const held_row own = held->rows[i];
        X *to = s.values + own.first + team_member<LANES>();
        unsigned flawed = 0;
#pragma unroll
        for (int k = 0; k < HELD; k += LANES)
            if (k + team_member<LANES>() < own.count) {
                const float sum = held->sums[i][k + team_member<LANES>()];
                if (isfinite(sum))
                    finish(p, to + k, sum);
                else
                    flawed |= 1 << k;
            }
        for (; flawed; flawed &= flawed - 1) {
            X *value = to + __ffs(flawed) - 1;
            finish(p, value,
                   sum_plainly(s.c + own.row * p.c_row,
                               s.b + (uint64_t)p.csr.col[value - s.values] * p.b_pitch / sizeof(X),
                               p.width));
        }
    }
    __syncwarp();
    if (team_member<WARP>() < STRIP_ROWS)
        held->rows[team_member<WARP>()].first += held->rows[team_member<WARP>()].count;
    __syncwarp();
    count[0] = count[1] = 0;
}

/* Adds a slice of the inner products for a lane's four columns, in both halves. Past the end of the
 * right rows their last chunk is read again, and meets zeros. */
template <bool IS_WHOLE, typename X>
DEVICE void add_slice(const left_slice<X> &left, const char *(&right)[2], int first, int chunks,
                      float (&total)[HALVES][QUAD])
{
    raw_chunk got[2][PER_LANE];
#pragma unroll
    for (int n = 0; n < 2 * PER_LANE; n++) {
        const int at = first + n / 2 * QUAD + team_member<QUAD>();
        got[n % 2][n / 2] = ((const raw_chunk *)right[n % 2])[IS_WHOLE ? at : min(at, chunks - 1)];
    }
    short_sum<X> sum[2] = {};
#pragma unroll
    for (int n = 0; n < 4 * PER_LANE; n++) {
        const uint32_t *words = got[n % 2][n / 4].at + n / 2 % 2 * 2;
        sum[n % 2].add(left.of[n / 4][n / 2 % 2], fragment_of<X, 2>({words[0], words[1]}));
    }
#pragma unroll
    for (int n = 0; n < HALVES * QUAD; n++) {
        const float more = sum[n % QUAD / 2].total(n / QUAD * 2 + n % 2);
        total[n / QUAD][n % QUAD] = first ? total[n / QUAD][n % QUAD] + more : more;
    }
}

/* Puts a patch's entries in the tray. */
template <typename X>
DEVICE void collect(const product<X, X> &p, const share<X, X> &s, pack<patch_row, HALVES> rows,
                    const float (&total)[HALVES][QUAD], tray *held, int (&count)[HALVES])
{
    const int more[HALVES] = {__popc(rows.at[0].cells()), __popc(rows.at[1].cells())};
    if (__any_sync(ALL_LANES, max(count[0] + more[0], count[1] + more[1]) > HELD))
        empty_tray(p, s, held, count);
#pragma unroll
    for (int half = 0; half < HALVES; half++) {
        float *to =
            held->sums[own_quad() + half * QUADS] + count[half] + rows.at[half].before_own();
#pragma unroll
        for (int k = 0; k < QUAD; k++)
            if (rows.at[half].has_own(k))
                *to++ = total[half][k];
        count[half] += more[half];
    }
}

/* The left rows stay in registers if they are ONE_SLICE exactly. */
template <typename X, bool ONE_SLICE>
static __global__ void __launch_bounds__(WARP, ONE_SLICE ? 16 : 12)
    sample_strips(product<X, X> p, strip_plan plan)
{
    tray *held = (tray *)dynamic_shared_memory();
    const share<X, X> s = share_of(p);
    const int strip = (int)s.block;
    const patch *next = plan.patches + plan.first_patch[strip];
    int patches = (int)(plan.first_patch[strip + 1] - plan.first_patch[strip]);
    const int32_t row = max(own_row(p.csr, plan, strip), 0), later = later_row(p.csr, plan, strip);
    if (team_member<WARP>() < STRIP_ROWS)
        held->rows[team_member<WARP>()] = {p.csr.start[row], 0, row};
    /* The tensor cores give a lane columns 2t and 2t + 1 of each of two products. */
    const int g = own_quad(), first_col = g / 2 * QUAD + g % 2;
    uint32_t cols[2] = {};
    auto read_cols = [&] {
        if (patches > 0)
            cols[0] = next->cols[first_col], cols[1] = next->cols[first_col + 2];
    };
    read_cols();
    const int chunks = ONE_SLICE ? SLICE : (int)((p.width + per_chunk<X> - 1) / per_chunk<X>);
    prefetch_patches(plan, strip, next, patches);
    if (later != NO_INDEX)
        prefetch_for_row(s.c + later * p.c_row, min(chunks, 2 * SLICE) * CHUNK_BYTES);
    if (plan.is_banded && (unsigned)later < (unsigned)p.csr.cols)
        prefetch_for_row((const char *)s.b + (uint64_t)later * p.b_pitch,
                         min(chunks, 2 * SLICE) * CHUNK_BYTES);
    const X *upper = s.c + shuffle(row, g) * p.c_row,
            *lower = s.c + shuffle(row, g + QUADS) * p.c_row;
    await_earlier_kernels();
    admit_next_kernel();

    left_slice<X> left = read_left(upper, lower, 0, chunks);
    int count[HALVES] = {};
    __syncwarp();
#pragma unroll 1
    while (patches > 0) {
        const char *right[2] = {(const char *)s.b + (uint64_t)cols[0] * p.b_pitch,
                                (const char *)s.b + (uint64_t)cols[1] * p.b_pitch};
        const pack<patch_row, HALVES> rows = next->rows[g];
        next++, patches--;
        read_cols();
        float total[HALVES][QUAD] = {};
#pragma unroll 1
        for (int first = 0; first < chunks; first += SLICE) {
            add_slice<ONE_SLICE>(left, right, first, chunks, total);
            if (chunks > SLICE)
                left = read_left(upper, lower, first + SLICE < chunks ? first + SLICE : 0, chunks);
        }
        collect(p, s, rows, total, held, count);
    }
    empty_tray(p, s, held, count);
}

nz_status nz_cuda_sample_strips(nz_context *ctx, const nz_product_job *job, const strip_plan *plan)
{
    return with_single_type(job, [=](auto x) {
        typedef decltype(x) X;
        return launch_product(
            ctx, fills_one_slice(job) ? sample_strips<X, true> : sample_strips<X, false>,
            {plan->strips, WARP, sizeof(tray)}, job->batch, describe<X, X>(job), *plan);
    });
}
