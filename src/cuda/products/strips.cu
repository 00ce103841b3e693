/* Sparse times dense by strips. A warp has a slab of the dense columns. */
#include "cuda/products/strips.cuh"

enum { THREADS = 2 * WARP };

/* The 16-bit numbers each have a word. */
template <typename X>
using cell = std::conditional_t<sizeof(X) == 8, double, uint32_t>;

template <typename X>
DEVICE cell<X> loaded_word(const X *from)
{
    if constexpr (sizeof(X) == 2)
        return from->bits;
    else if constexpr (sizeof(X) == 4)
        return nz_float_bits(*from);
    else
        return *from;
}

template <typename X>
DEVICE pack<cell<X>, QUAD> read_cells(const X *row_values, patch_row row)
{
    pack<cell<X>, QUAD> cells = {};
    unsigned at = row.place() + row.before_own();
#pragma unroll
    for (int k = 0; k < QUAD; k++)
        if (row.has_own(k))
            cells.at[k] = loaded_word(row_values + at++);
    return cells;
}

/* A lane's work on a slab of one or two bands, each of which has a chunk for each quad. The tensor
 * cores form the transposed product, in which the order of the dense columns is free. So a lane
 * loads whole chunks, and ends up with the sums for such.
 *
 * The lanes of a quad read different rows, and would all meet in the same banks of the cache. So
 * the bands give a quad different places, and odd lanes read the second band first. */
template <typename X, int WIDTH>
struct slab_work {
    enum { BANDS = WIDTH, COLS = BANDS * QUADS * per_chunk<X>, CHUNKS = BANDS * 2 * HALVES };
    const char *b[BANDS];
    raw_chunk got[BANDS][QUAD];
    float sum[BANDS][HALVES][per_chunk<X> / 2][4];

    /* Where the k-th of the lane's chunks of sums belongs. */
    MEMBER static int row_of(int k)
    {
        return k / BANDS / 2 * QUADS + team_member<QUAD>() * 2 + k / BANDS % 2;
    }

    MEMBER static int column_of(int k)
    {
        return (k % BANDS ? QUADS + (own_quad() ^ QUADS / 2) : own_quad()) * per_chunk<X>;
    }

    MEMBER sums<X> chunk(int k) const
    {
        sums<X> own;
#pragma unroll
        for (int n = 0; n < per_chunk<X>; n++)
            own.at[n] = sum[k % BANDS][k / BANDS / 2][n / 2][n % 2 * 2 + k / BANDS % 2];
        return own;
    }

    MEMBER void aim(const X *slab, int width)
    {
#pragma unroll
        for (int band = 0; band < BANDS; band++)
            b[band] = (const char *)(slab + min(column_of(band ^ threadIdx.x % BANDS),
                                                (width - 1) & -per_chunk<X>));
    }

    MEMBER void load(const pack<uint32_t, QUAD> &cols, unsigned pitch)
    {
#pragma unroll
        for (int n = 0; n < BANDS * QUAD; n++)
            got[n % BANDS][n / BANDS] =
                *(const raw_chunk *)(b[n % BANDS] + (uint64_t)cols.at[n / BANDS] * pitch);
    }

    MEMBER uint32_t word(int band, int k, int n) const
    {
        return threadIdx.x % BANDS ? got[BANDS - 1 - band][k].at[n] : got[band][k].at[n];
    }

    /* Adds to the sums for the j-th two columns of a chunk. */
    MEMBER void add_pair(const pack<uint32_t, QUAD> (&cells)[HALVES], int band, int j)
    {
        if constexpr (sizeof(X) == 2) {
            uint32_t left[4];
#pragma unroll
            for (int n = 0; n < 4; n++)
                left[n] = paired_halves(word(band, n & 2, j), word(band, n | 1, j), n % 2);
#pragma unroll
            for (int half = 0; half < HALVES; half++) {
                const uint32_t *own = cells[half].at;
                const uint32_t right[2] = {paired_halves(own[0], own[1], false),
                                           paired_halves(own[2], own[3], false)};
                mma_words<X>(sum[band][half][j], left, right);
            }
        } else {
            float product[HALVES][4] = {};
#pragma unroll
            for (int k = 0; k < QUAD; k += 2) {
                const auto left =
                    fragment_of<X, 4>({word(band, k, 2 * j), word(band, k, 2 * j + 1),
                                       word(band, k + 1, 2 * j), word(band, k + 1, 2 * j + 1)});
#pragma unroll
                for (int half = 0; half < HALVES; half++) {
                    const auto right =
                        fragment_of<X, 2>({cells[half].at[k], cells[half].at[k + 1]});
                    mma_words<X>(product[half], left.low, right.high);
                    mma_words<X>(product[half], left.high, right.low);
                    mma_words<X>(product[half], left.high, right.high);
                }
            }
#pragma unroll
            for (int n = 0; n < 4 * HALVES; n++)
                sum[band][n / 4][j][n % 4] += product[n / 4][n % 4];
        }
    }

    MEMBER void add(const pack<uint32_t, QUAD> (&cells)[HALVES])
    {
#pragma unroll
        for (int n = 0; n < BANDS * per_chunk<X> / 2; n++)
            add_pair(cells, n % BANDS, n / BANDS);
    }
};

/* A slab of doubles is one product wide. */
template <>
struct slab_work<double, 1> {
    enum { BANDS = 1, COLS = QUADS, CHUNKS = HALVES };
    const char *b;
    double got[QUAD], sum[4];

    MEMBER static int row_of(int k)
    {
        return k * QUADS + own_quad();
    }

    MEMBER static int column_of(int)
    {
        return team_member<QUAD>() * per_chunk<double>;
    }

    MEMBER sums<double> chunk(int k) const
    {
        return {{sum[2 * k], sum[2 * k + 1]}};
    }

    MEMBER void aim(const double *slab, int width)
    {
        b = (const char *)(slab + min(own_quad(), width - 1));
    }

    MEMBER void load(const pack<uint32_t, QUAD> &cols, unsigned pitch)
    {
#pragma unroll
        for (int k = 0; k < QUAD; k++)
            got[k] = *(const double *)(b + (uint64_t)cols.at[k] * pitch);
    }

    MEMBER void add(const pack<double, QUAD> (&cells)[HALVES])
    {
#pragma unroll
        for (int k = 0; k < QUAD; k += 2) {
            const double left[4] = {cells[0].at[k], cells[1].at[k], cells[0].at[k + 1],
                                    cells[1].at[k + 1]};
            mma(sum, left, got + k);
        }
    }
};

/* Only the usual case is unrolled, which keeps the kernel within the instruction cache. */
template <typename Work, typename X>
DEVICE void deliver(const product<X, X> &p, const share<X, X> &s, const int32_t *rows,
                    const Work &work)
{
    const int64_t first = (int64_t)s.slab * Work::COLS;
    computed_in<X> total = 0;
#pragma unroll
    for (int k = 0; k < Work::CHUNKS; k++)
        total += total_of(work.chunk(k));
    if (isfinite(total) && p.c_in_chunks && rows[STRIP_ROWS - 1] != NO_INDEX) {
        X *c = s.c + first;
        const int width = (int)(p.width - first);
        auto write = [&](bool reads) {
#pragma unroll
            for (int band = 0; band < Work::BANDS; band++)
                if (Work::column_of(band) < width)
#pragma unroll
                    for (int k = band; k < Work::CHUNKS; k += Work::BANDS)
                        finish_whole_chunk(p, reads,
                                           c + rows[Work::row_of(k)] * p.c_row + Work::column_of(k),
                                           work.chunk(k));
        };
        p.reads ? write(true) : write(false);
        return;
    }
    sums<X> kept[Work::CHUNKS];
#pragma unroll
    for (int k = 0; k < Work::CHUNKS; k++)
        kept[k] = work.chunk(k);
#pragma unroll 1
    for (int k = 0; k < Work::CHUNKS; k++)
        if (rows[Work::row_of(k)] != NO_INDEX)
            finish_checked(p, s, rows[Work::row_of(k)], first + Work::column_of(k), kept[k]);
}

template <typename Work, typename X>
DEVICE void multiply_strip(const product<X, X> &p, const share<X, X> &s, const strip_plan &plan,
                           int strip)
{
    const patch *next = plan.patches + plan.first_patch[strip];
    int left = (int)(plan.first_patch[strip + 1] - plan.first_patch[strip]);
    const int32_t row = own_row(p.csr, plan, strip), later = later_row(p.csr, plan, strip);
    const int64_t begin = p.csr.start[max(row, 0)];
    const int64_t later_begin = p.csr.start[max(later, 0)], later_end = p.csr.start[later + 1];
    pack<uint32_t, QUAD> cols = {};
    pack<patch_row, HALVES> rows = {};
    auto read_patch = [&] {
        if (left > 0) {
            cols = ((const pack<uint32_t, QUAD> *)next->cols)[team_member<QUAD>()];
            rows = next->rows[own_quad()];
        }
    };
    read_patch();
    const X *slab = settled(s.b + s.slab * Work::COLS);
    const int width = min((int)p.width - (int)s.slab * Work::COLS, (int)Work::COLS);
    prefetch_patches(plan, strip, next, left);
    if (plan.is_banded && (unsigned)later < (unsigned)p.csr.cols)
        prefetch_for_row((const char *)slab + (uint64_t)later * p.b_pitch, width * sizeof(X));
    if (sizeof(X) < sizeof(double) && s.slab == 0)
        prefetch_for_row(s.values + later_begin, (int)(later_end - later_begin) * sizeof(X));
    __shared__ int32_t rows_of_warps[THREADS];
    rows_of_warps[threadIdx.x] = row;
    const X *values[HALVES] = {settled(s.values + shuffle(begin, own_quad())),
                               settled(s.values + shuffle(begin, own_quad() + QUADS))};
    Work work = {};
    work.aim(slab, width);
    await_earlier_kernels();
    admit_next_kernel();
#pragma unroll 1
    while (left > 0) {
        work.load(cols, p.b_pitch);
        const pack<cell<X>, QUAD> cells[HALVES] = {read_cells(values[0], rows.at[0]),
                                                   read_cells(values[1], rows.at[1])};
        next++, left--;
        read_patch();
        __syncwarp(); /* so that all loads start before the first is used */
        work.add(cells);
    }
    __syncwarp();
    deliver(p, s, rows_of_warps + threadIdx.x / WARP * WARP, work);
}

template <typename X, int BANDS>
constexpr int resident_blocks = sizeof(X) == 8 ? 16 : 12 - 2 * BANDS; /* 64, 96 or 128 registers */

/* The slabs of a strip run side by side, so that its patches and values are fetched once. */
template <typename X, int BANDS>
static __global__ void __launch_bounds__(THREADS, (resident_blocks<X, BANDS>))
    multiply_strips(product<X, X> p, strip_plan plan)
{
    const unsigned turn = blockIdx.x / p.slabs, member = turn / p.blocks;
    __shared__ share<X, X> s; /* the sums leave no registers for it */
    if (threadIdx.x == 0)
        s = share_of(p, (member * (p.slabs - 1) + blockIdx.x % p.slabs) * p.blocks + turn);
    __syncthreads();
    const int strip = s.block * (THREADS / WARP) + threadIdx.x / WARP;
    if (strip < plan.strips)
        multiply_strip<slab_work<X, BANDS>>(p, s, plan, strip);
}

template <typename X, int BANDS>
static nz_status run(nz_context *ctx, const nz_product_job *job, const strip_plan &plan)
{
    product<X, X> p = describe<X, X>(job);
    p.slabs = (unsigned)nz_ceil_div(p.width, slab_work<X, BANDS>::COLS);
    return launch_product(ctx, multiply_strips<X, BANDS>,
                          {nz_ceil_div(plan.strips, THREADS / WARP), THREADS}, job->batch, p, plan);
}

/* Few strips are spread over more warps by narrow slabs. */
nz_status nz_cuda_multiply_strips(nz_context *ctx, const nz_product_job *job,
                                  const strip_plan *plan)
{
    enum { MANY_STRIPS = 16 }; /* for a processor */
    const bool is_narrow = job->b.cols * nz_type_size(job->b.type) <= LINE_BYTES ||
                           plan->strips * job->batch < MANY_STRIPS * session_of(ctx)->processors;
    if (job->b.type == NZ_FLOAT64)
        return run<double, 1>(ctx, job, *plan);
    return with_single_type(job, [=](auto x) {
        return (is_narrow ? run<decltype(x), 1> : run<decltype(x), 2>)(ctx, job, *plan);
    });
}
