/* Sparse times dense, for a nearly dense matrix of 16-bit numbers, such as a pruned network's.
 *
 * A block has some rows and a slab of the dense columns. It spreads its entries over one dense
 * sheet after another in shared memory, and each warp multiplies some columns of the sheet on the
 * tensor cores. The lanes and the sums that are not finite are as in strips. */
#include "cuda/products/strips.cuh"

enum { THREADS = 256, WARPS = THREADS / WARP, SHEET_ROWS = 64, OWN_ROWS = SHEET_ROWS / WARPS };

/* A chunk holds 8 numbers. Each lane of a quad has one of a sheet's row, and each quad one of a
 * dense row. */
enum { PER_CHUNK = 8, SHEET_COLS = WARPS * QUAD * PER_CHUNK, SLAB = QUADS * PER_CHUNK };

struct sheet {
    raw_chunk chunks[SHEET_ROWS][SHEET_COLS / PER_CHUNK];

    /* Odd rows are shuffled, so that two quads read from different banks. */
    MEMBER uint16_t *cell(unsigned i, unsigned j)
    {
        return (uint16_t *)chunks[i] + (j ^ i % 2 * QUAD * PER_CHUNK);
    }
};

/* The dense rows that meet a sheet. */
struct slab_rows {
    raw_chunk chunks[SHEET_COLS][QUADS];

    MEMBER raw_chunk *chunk(unsigned j, unsigned k)
    {
        return &chunks[j][k ^ j / PER_CHUNK % QUAD * 2];
    }
};

typedef pack<float, PER_CHUNK> chunk_sums;

/* At the end the warps add up their sums, for half of the rows at a time. */
union block_memory {
    struct {
        sheet sheets[2];
        slab_rows b;
    };
    chunk_sums parts[WARPS][SHEET_ROWS / 2 * QUADS];
};

/* A warp holds the next entries of each of its rows. Places count from its first. */
struct row_reader {
    enum { HELD = 2, NO_COLUMN = INT32_MAX };
    const int32_t *all_cols;
    const uint16_t *all_values;
    unsigned at[OWN_ROWS], end[OWN_ROWS], value[OWN_ROWS][HELD];
    int col[OWN_ROWS][HELD];

    MEMBER void fetch()
    {
#pragma unroll
        for (int n = 0; n < OWN_ROWS * HELD; n++) {
            const int r = n / HELD, h = n % HELD;
            col[r][h] = NO_COLUMN;
            if (at[r] + h * WARP < end[r]) {
                col[r][h] = (all_cols + at[r])[h * WARP];
                value[r][h] = (all_values + at[r])[h * WARP];
            }
        }
    }

    MEMBER void open(const nz_csr &a, const void *values, int64_t first_row)
    {
        const int64_t start = a.start[min(first_row + team_member<WARP>(), (int64_t)a.rows)];
        const int64_t base = shuffle(start, 0);
        all_cols = settled(a.col + base), all_values = settled((const uint16_t *)values + base);
#pragma unroll
        for (int r = 0; r < OWN_ROWS; r++) {
            at[r] = (r ? end[r - 1] : 0) + team_member<WARP>();
            end[r] = shuffle((unsigned)(start - base), r + 1);
        }
        fetch();
    }

    /* Writes the entries before column `past` to a sheet of zeros. The next ones arrive while that
     * is multiplied. */
    MEMBER void spread(sheet *to, int past)
    {
        for (bool used_up = true; used_up; fetch()) {
            used_up = false;
#pragma unroll
            for (int n = 0; n < OWN_ROWS * HELD; n++) {
                const int r = n / HELD, h = n % HELD;
                const bool used = col[r][h] < past;
                uint16_t *cell =
                    to->cell(threadIdx.x / WARP * OWN_ROWS + r, (unsigned)col[r][h] % SHEET_COLS);
                if (used)
                    *cell = (uint16_t)value[r][h];
                at[r] += __popc(__ballot_sync(ALL_LANES, used));
                used_up |= used && h == HELD - 1;
            }
            used_up = __ballot_sync(ALL_LANES, used_up) >> (WARP - 1);
        }
    }
};

/* The first of the warp's columns in a sheet. */
DEVICE int warp_column()
{
    return threadIdx.x / WARP * QUAD * PER_CHUNK;
}

/* A warp starts to copy the dense rows for its columns of the sheet that begins at `first`. */
DEVICE void request_rows(slab_rows *to, const char *b, unsigned pitch, int first, int rows)
{
#pragma unroll
    for (int k = 0; k < WARP; k += WARP / QUADS) {
        const int j = warp_column() + k + team_member<WARP>() / QUADS;
        copy_async<CHUNK_BYTES>(to->chunk(j, team_member<QUADS>()),
                                b + (uint64_t)(unsigned)min(first + j, rows - 1) * pitch,
                                first + j < rows);
    }
    close_copy_group();
}

/* The tensor cores form the transposed product, so a lane has these left factors: for each half of
 * its chunk of the sheet, and each two columns of its quad's chunk of the slab. */
typedef uint32_t dense_words[2][PER_CHUNK / 2][4];

DEVICE void read_rows(slab_rows *from, dense_words &words)
{
    const int first = warp_column() + team_member<QUAD>() * PER_CHUNK;
#pragma unroll
    for (int k = 0; k < PER_CHUNK; k += 2) {
        const raw_chunk even = *from->chunk(first + k, own_quad());
        const raw_chunk odd = *from->chunk(first + k + 1, own_quad());
#pragma unroll
        for (int n = 0; n < PER_CHUNK; n++)
            words[k / 4][n / 2][k % 4 + n % 2] =
                paired_halves(even.at[n / 2], odd.at[n / 2], n % 2);
    }
}

/* For each 8 rows, of which a lane has two, and each two columns of its quad's chunk. */
typedef float sheet_sums[SHEET_ROWS / QUADS][PER_CHUNK / 2][4];

/* Leaves zeros in the sheet. */
template <typename X>
DEVICE void multiply_sheet(sheet *a, const dense_words &b, sheet_sums &sum)
{
    const int first = warp_column() + team_member<QUAD>() * PER_CHUNK;
#pragma unroll
    for (int part = 0; part < SHEET_ROWS / QUADS; part++) {
        raw_chunk *place = (raw_chunk *)a->cell(part * QUADS + own_quad(), first);
        const raw_chunk cells = *place;
        *place = {};
#pragma unroll
        for (int n = 0; n < PER_CHUNK; n++)
            mma_words<X>(sum[part][n % 4], b[n / 4][n % 4], cells.at + n / 4 * 2);
    }
}

template <typename X>
DEVICE void deliver(const product<X, X> &p, const share<X, X> &s, block_memory *memory,
                    const sheet_sums &sum, int half)
{
    enum { ROWS = SHEET_ROWS / 2 };
    __syncthreads();
#pragma unroll
    for (int k = 0; k < ROWS / QUAD; k++) {
        chunk_sums own;
#pragma unroll
        for (int n = 0; n < PER_CHUNK; n++)
            own.at[n] = sum[half * ROWS / QUADS + k / 2][n / 2][n % 2 * 2 + k % 2];
        memory->parts[threadIdx.x / WARP][k * WARP + team_member<WARP>()] = own;
    }
    __syncthreads();
    const int k = threadIdx.x / WARP;
    const int64_t i = (int64_t)s.block * SHEET_ROWS + half * ROWS + k / 2 * QUADS +
                      team_member<QUAD>() * 2 + k % 2;
    if (k >= ROWS / QUAD || i >= p.csr.rows)
        return;
    chunk_sums total = {};
#pragma unroll
    for (int warp = 0; warp < WARPS; warp++)
        total += memory->parts[warp][threadIdx.x];
    finish_checked(p, s, i, (int64_t)s.slab * SLAB + own_quad() * PER_CHUNK, total);
}

template <typename X>
static __global__ void __launch_bounds__(THREADS, 1) multiply_sheets(product<X, X> p)
{
    block_memory *memory = (block_memory *)dynamic_shared_memory();
    const share<X, X> s = share_of(p);
    const int64_t column = (int64_t)s.slab * SLAB + team_member<QUADS>() * PER_CHUNK;
    const char *b = (const char *)(s.b + (column < p.width ? column : 0));
    for (int k = threadIdx.x; k < (int)(sizeof memory->sheets / CHUNK_BYTES); k += THREADS)
        ((raw_chunk *)memory->sheets)[k] = {};
    await_earlier_kernels();
    admit_next_kernel();
    request_rows(&memory->b, b, p.b_pitch, 0, p.csr.cols);
    row_reader reader = {};
    reader.open(p.csr, s.values, (int64_t)s.block * SHEET_ROWS + threadIdx.x / WARP * OWN_ROWS);
    sheet_sums sum = {};
    __syncthreads();
#pragma unroll 1
    for (int first = 0; first < p.csr.cols; first += SHEET_COLS) {
        sheet *current = &memory->sheets[first / SHEET_COLS % 2];
        reader.spread(current, first + SHEET_COLS);
        wait_for_copies<0>();
        __syncthreads();
        dense_words words;
        read_rows(&memory->b, words);
        __syncwarp();
        if (first + SHEET_COLS < p.csr.cols)
            request_rows(&memory->b, b, p.b_pitch, first + SHEET_COLS, p.csr.cols);
        multiply_sheet<X>(current, words, sum);
    }
    deliver(p, s, memory, sum, 0);
    deliver(p, s, memory, sum, 1);
}

/* A block takes as long for each column as bins would for so many terms of the sums. */
bool nz_cuda_suits_sheets(const nz_context *ctx, const nz_product_job *job)
{
    enum { TERMS_PER_COLUMN = 350, MOST_COLS = INT32_MAX / SHEET_ROWS };
    const nz_rows &a = job->a.rows;
    if (job->sampled || !nz_is_half(job->b.type) || nz_block_size(a.blocks) > 1 ||
        !has_long_rows(job) || a.csr.cols > MOST_COLS)
        return false;
    const double members = (double)NZ_MAX(job->a.batch, nz_members(job->b));
    const double blocks = (double)nz_ceil_div(a.csr.rows, SHEET_ROWS) *
                          (double)nz_ceil_div(job->b.cols, SLAB) * members;
    const double turns = ceil(blocks / session_of(ctx)->processors);
    return turns * a.csr.cols * TERMS_PER_COLUMN <
           (double)cells_per_processor(ctx, job) * (double)job->b.cols * members;
}

nz_status nz_cuda_multiply_sheets(nz_context *ctx, const nz_product_job *job)
{
    auto run = [=](auto x) {
        typedef decltype(x) X;
        const product<X, X> p = describe<X, X>(job, QUADS);
        const launch_shape shape = {nz_ceil_div(p.csr.rows, SHEET_ROWS), THREADS,
                                    sizeof(block_memory)};
        return launch_product(ctx, multiply_sheets<X>, shape, job->batch, p);
    };
    return job->b.type == NZ_FLOAT16 ? run(float16{}) : run(bfloat16{});
}
