/* What the kernels of products share: their arguments, and how sums are formed and finished.
 *
 * Templates call the sparse matrix's stored type A, and the dense matrices' X. */
#pragma once

#include "cuda/ptx.cuh"
#include "cuda/stored.cuh"

#include <type_traits>

extern "C" {
#include "core/product_ops.h"
}

/* Dense rows are moved in chunks of 16 bytes, one a lane. */
constexpr int CHUNK_BYTES = 16, LINE_BYTES = 128;

template <typename T, int N>
struct alignas(N * sizeof(T) < CHUNK_BYTES ? N * sizeof(T) : CHUNK_BYTES) pack {
    T at[N];
};

template <typename X>
constexpr int per_chunk = CHUNK_BYTES / sizeof(X);
template <typename X>
using chunk = pack<X, per_chunk<X>>;
template <typename X, int N = per_chunk<X>>
using sums = pack<computed_in<X>, N>;
typedef pack<uint32_t, 4> raw_chunk;

template <typename X>
DEVICE sums<X> unpacked(raw_chunk raw)
{
    chunk<X> narrow;
    sums<X> wide;
    memcpy(&narrow, &raw, sizeof raw);
#pragma unroll
    for (int n = 0; n < per_chunk<X>; n++)
        if constexpr (std::is_same_v<X, bfloat16>) /* one instruction each */
            wide.at[n] = nz_bits_float(n % 2 ? raw.at[n / 2] & 0xffff0000 : raw.at[n / 2] << 16);
        else
            wide.at[n] = loaded(narrow.at[n]);
    return wide;
}

/* A launch has `blocks` blocks for each slab of the dense columns, in each member of the batch. */
template <typename A, typename X>
struct product {
    nz_csr csr;
    int64_t cells;
    A *values;
    X *b, *c;
    int64_t values_batch, b_batch, c_batch, c_row, c_col, width;
    unsigned b_pitch; /* in bytes */
    unsigned blocks, slabs;
    int lanes_log; /* of the lanes that lie across a slab */
    computed_in<X> alpha, beta;
    bool reads, conjugate_left, conjugate_sum, c_in_chunks;
};

NZ_ANYWHERE int log2_up(int64_t n)
{
#ifdef __CUDA_ARCH__
    return n > 1 ? 32 - __clz((int)n - 1) : 0;
#else
    return n > 1 ? 64 - __builtin_clzll(n - 1) : 0;
#endif
}

template <typename T>
static T on_host(nz_scalar value)
{
    if constexpr (scalar<T>::is_complex)
        return {(real_of<T>)value.re, (real_of<T>)value.im};
    else
        return (T)value.re;
}

template <typename A, typename X>
static product<A, X> describe(const nz_product_job *job, int most_lanes = WARP)
{
    const nz_dense &b = job->b, &c = job->c;
    const int64_t size = sizeof(X), chunks = nz_ceil_div(b.cols, per_chunk<X>);
    int lanes_log = NZ_MIN(log2_up(chunks), log2_up(most_lanes));
    int64_t places = (intptr_t)c.data | c.row_stride * size | c.batch_stride * size | c.cols * size;
    return {
        .csr = job->a.rows.csr,
        .cells = job->a.rows.map.cells,
        .values = (A *)job->a.values,
        .b = (X *)b.data,
        .c = (X *)c.data,
        .values_batch = job->a.batch_stride,
        .b_batch = b.batch_stride,
        .c_batch = c.batch_stride,
        .c_row = c.row_stride,
        .c_col = c.col_stride,
        .width = b.cols,
        .b_pitch = (unsigned)(b.row_stride * size),
        .blocks = 0,
        .slabs = job->sampled ? 1 : (unsigned)nz_ceil_div(chunks, 1 << lanes_log),
        .lanes_log = lanes_log,
        .alpha = on_host<computed_in<X>>(job->alpha),
        .beta = on_host<computed_in<X>>(job->beta),
        .reads = job->beta.re != 0 || job->beta.im != 0,
        .conjugate_left = job->conjugate_left,
        .conjugate_sum = job->conjugate_sum,
        .c_in_chunks = c.col_stride == 1 && places % CHUNK_BYTES == 0,
    };
}

/* `shape` is that of one slab of one member. */
template <typename A, typename X, typename... Rest, typename... Arguments>
static nz_status launch_product(nz_context *ctx, void (*kernel)(product<A, X>, Rest...),
                                launch_shape shape, int64_t batch, product<A, X> p,
                                Arguments... arguments)
{
    if ((double)shape.blocks * p.slabs * (double)batch > INT32_MAX)
        return nz_fail(ctx, NZ_ERR_LIMIT, "the product is too large for one launch");
    p.blocks = (unsigned)shape.blocks;
    shape.blocks *= p.slabs * batch;
    shape.starts_early = true;
    return launch(ctx, kernel, shape, p, arguments...);
}

/* Lets the next kernel's blocks start, up to where they await this one. */
DEVICE void admit_next_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* A block's share of a product. */
template <typename A, typename X>
struct share {
    unsigned block, slab, member;
    A *values;
    X *b, *c;
};

template <typename A, typename X>
DEVICE share<A, X> share_of(const product<A, X> &p, unsigned block = blockIdx.x)
{
    share<A, X> s = {block, 0, 0, p.values, p.b, p.c};
    if (s.block >= p.blocks) {
        unsigned copy = s.block / p.blocks;
        s.block -= copy * p.blocks;
        s.member = copy / p.slabs;
        s.slab = copy - s.member * p.slabs;
        s.values += s.member * p.values_batch;
        s.b += s.member * p.b_batch;
        s.c += s.member * p.c_batch;
    }
    return s;
}

/* The first column of this lane's chunk; it may lie past the last. */
template <typename A, typename X>
DEVICE int64_t own_column(const product<A, X> &p, const share<A, X> &s)
{
    unsigned lane = threadIdx.x & ((1U << p.lanes_log) - 1);
    return (int64_t)((s.slab << p.lanes_log) + lane) * per_chunk<X>;
}

template <typename A, typename X>
DEVICE computed_in<A> left_factor(const product<A, X> &p, A value)
{
    return conjugate_if(p.conjugate_left, loaded(value));
}

template <typename A, typename X>
DEVICE void finish(const product<A, X> &p, bool reads, X *to, computed_in<X> sum)
{
    computed_in<X> result = p.alpha * conjugate_if(p.conjugate_sum, sum);
    if (reads)
        result += p.beta * loaded(*to);
    *to = stored<X>(result);
}

template <typename A, typename X>
DEVICE void finish(const product<A, X> &p, X *to, computed_in<X> sum)
{
    finish(p, p.reads, to, sum);
}

template <typename A, typename X>
DEVICE void finish_whole_chunk(const product<A, X> &p, bool reads, X *to, sums<X> sum)
{
    raw_chunk raw;
    chunk<X> result;
    if (reads)
        raw = *(const raw_chunk *)to, memcpy(&result, &raw, sizeof raw);
#pragma unroll
    for (int n = 0; n < per_chunk<X>; n++)
        finish(p, reads, &result.at[n], sum.at[n]);
    memcpy(&raw, &result, sizeof raw);
    store_streaming(to, raw.at);
}

template <typename A, typename X>
DEVICE void finish_chunk(const product<A, X> &p, X *c, int64_t row, int64_t column, sums<X> sum)
{
    if (column >= p.width)
        return;
    if (p.c_in_chunks) {
        X *to = c + row * p.c_row + column;
        return p.reads ? finish_whole_chunk(p, true, to, sum)
                       : finish_whole_chunk(p, false, to, sum);
    }
#pragma unroll
    for (int n = 0; n < per_chunk<X>; n++)
        if (column + n < p.width)
            finish(p, c + row * p.c_row + (column + n) * p.c_col, sum.at[n]);
}

template <typename T, int N>
DEVICE void operator+=(pack<T, N> &sum, const pack<T, N> &more)
{
#pragma unroll
    for (int n = 0; n < N; n++)
        sum.at[n] += more.at[n];
}

template <typename T, int N>
DEVICE T total_of(const pack<T, N> &sum)
{
    T total = sum.at[0];
#pragma unroll
    for (int n = 1; n < N; n++)
        total += sum.at[n];
    return total;
}

/* Adds up the lanes whose numbers differ only in the bits from `low` up to before `high`. */
template <typename T, int N>
DEVICE void add_across(pack<T, N> &sum, int low, int high)
{
#pragma unroll 1
    for (int bit = low; bit < high; bit *= 2)
#pragma unroll
        for (int n = 0; n < N; n++)
            sum.at[n] += shuffle_xor(sum.at[n], bit);
}

/* The same over teams of whole warps, for a whole block; true in the lanes that get a total.
 * `parts` is shared memory for a sum from each lane across the slab, in each warp. */
template <typename Sum>
DEVICE bool add_across_warps(Sum &sum, Sum *parts, int lanes_log, int team)
{
    const int lanes = 1 << lanes_log, lane = threadIdx.x % WARP, member = threadIdx.x & (team - 1);
    parts += threadIdx.x / WARP << lanes_log;
    add_across(sum, lanes, WARP);
    __syncthreads();
    if (lane < lanes)
        parts[lane] = sum;
    __syncthreads();
    if (member < WARP) {
        sum = {};
        for (int k = lane; k < team / WARP << lanes_log; k += WARP)
            sum += parts[k];
        add_across(sum, lanes, WARP);
    }
    return member < lanes;
}

/* A column of R sparse rows, as kernels stage it in shared memory. What it takes there the first
 * cache loses, so that of one double is not padded. */
template <typename A, int R>
constexpr int term_alignment = (R + 1) * sizeof(computed_in<A>) <= 8   ? 8
                               : R == 1 && sizeof(computed_in<A>) == 8 ? 4
                                                                       : 16;

template <typename A, int R>
struct __attribute__((packed, aligned(term_alignment<A, R>))) term {
    computed_in<A> value[R];
    unsigned col;
};

/* Stops the compiler from moving loads down to their use, where each would be waited for alone.
 * That takes registers, so only EAGER kernels ask for it. */
DEVICE void start_loads()
{
#ifdef __CUDA_ARCH__
    __syncwarp(__activemask());
#endif
}

template <int COUNT, bool WHOLE, bool EAGER, typename X, typename A, int R>
DEVICE void add_some_terms(const term<A, R> *terms, int left, int step, const char *b,
                           unsigned pitch, sums<X> (&sum)[R])
{
    term<A, R> own[COUNT] = {};
    raw_chunk got[COUNT] = {};
#pragma unroll
    for (int u = 0; u < COUNT; u++)
        if (WHOLE || u == 0 || u * step < left) {
            own[u] = terms[u * step];
            got[u] = *(const raw_chunk *)(b + (uint64_t)own[u].col * pitch);
        }
    if (EAGER)
        start_loads();
#pragma unroll
    for (int u = 0; u < COUNT; u++) {
        sums<X> x = unpacked<X>(got[u]);
#pragma unroll
        for (int k = 0; k < R * per_chunk<X>; k++)
            sum[k % R].at[k / R] += own[u].value[k % R] * x.at[k / R];
    }
}

/* Adds every `step`-th of `left` terms times its row's chunk, of which `b` is that of row 0. */
template <bool EAGER, typename X, typename A, int R>
DEVICE void add_terms(const term<A, R> *terms, int left, int step, const char *b, unsigned pitch,
                      sums<X> (&sum)[R])
{
    enum { AT_ONCE = 4 };
#pragma unroll 1
    for (; left > (AT_ONCE - 1) * step; left -= AT_ONCE * step, terms += AT_ONCE * step)
        add_some_terms<AT_ONCE, true, EAGER, X>(terms, left, step, b, pitch, sum);
    if (left > 0)
        add_some_terms<AT_ONCE - 1, false, EAGER, X>(terms, left, step, b, pitch, sum);
}

/* Calls `body` with a value of each of the job's two types. */
template <typename Body>
static nz_status with_types(const nz_product_job *job, Body body)
{
    bool promoted = job->a.type != job->b.type;
    switch (job->b.type) {
    case NZ_FLOAT64:
        return body(double{}, double{});
    case NZ_FLOAT32:
        return body(float{}, float{});
    case NZ_COMPLEX128:
        return promoted ? body(double{}, complex128{}) : body(complex128{}, complex128{});
    case NZ_COMPLEX64:
        return promoted ? body(float{}, complex64{}) : body(complex64{}, complex64{});
    case NZ_FLOAT16:
        return body(float16{}, float16{});
    default:
        return body(bfloat16{}, bfloat16{});
    }
}
