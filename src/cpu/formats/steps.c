#include "cpu/formats/steps.h"

#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"
#include "cpu/formats/blocks.h"
#include "matrix/steps.h"

#define ITEM_LOOP(step, job_type)                                                                  \
    static void step##_range(void *argument, int64_t begin, int64_t end)                           \
    {                                                                                              \
        const job_type job = *(const job_type *)argument;                                          \
        for (int64_t k = begin; k < end; k++)                                                      \
            step(&job, k);                                                                         \
    }

/* Where the cells of row i end, or the range does. */
static inline int64_t row_end(const nz_csr *over, int32_t i, int64_t end)
{
    return over->start && i + 1 < over->rows ? NZ_MIN(end, over->start[i + 1]) : end;
}

#define CELL_LOOP(step, job_type)                                                                  \
    static void step##_range(void *argument, int64_t p, int64_t end)                               \
    {                                                                                              \
        const job_type job = *(const job_type *)argument;                                          \
        int32_t i = job.over.start ? nz_search_row(job.over.start, job.over.rows, 0, p) : 0;       \
        for (; p < end; i++)                                                                       \
            for (int64_t past = row_end(&job.over, i, end); p < past; p++)                         \
                step(&job, i, p);                                                                  \
    }

NZ_ITEM_STEPS(ITEM_LOOP)
NZ_CELL_STEPS(CELL_LOOP)

/* The usual offsets, of one member in 32 bits, go many at a time unless one of them is bad. */
static void read_offsets(void *argument, int64_t begin, int64_t end)
{
    const nz_read_offset_job job = *(const nz_read_offset_job *)argument;
    const int64_t first = NZ_MAX(begin, 1), past = NZ_MIN(end, job.shares.rows);
    const int32_t *offsets = job.offsets;
    int32_t bad = job.wide || job.shares.members > 1 || first >= past ||
                  offsets[first - 1] < job.base ||
                  offsets[past - 1] - (int64_t)job.base > job.shares.entries;
    if (!bad) {
#pragma omp simd reduction(| : bad)
        for (int64_t k = first; k < past; k++) {
            bad |= offsets[k] < offsets[k - 1];
            job.start[k] = (uint32_t)offsets[k] - (uint32_t)job.base;
        }
    }
    nz_read_offset_range(argument, begin, bad ? end : first);
    if (!bad)
        nz_read_offset_range(argument, past, end);
}

/* No branch asks where a row ends: of its entries the first is the last to leave its number. */
static void start_rows(void *argument, int64_t begin, int64_t end)
{
    const nz_start_rows_job job = *(const nz_start_rows_job *)argument;
    const int64_t past = NZ_MIN(end, job.in.count);
    nz_start_rows_range(argument, past, end);
    if (begin >= past)
        return;
    const int64_t low = begin ? nz_entry_row(&job.in, begin - 1) + 1 : 0;
    const int64_t high = nz_entry_row(&job.in, past - 1);
    for (int64_t i = low; i <= high; i++)
        job.start[i] = past;
    for (int64_t k = past - 1, i; k >= begin && (i = nz_entry_row(&job.in, k)) >= low; k--)
        job.start[i] = k;
    for (int64_t i = high, next = past; i >= low; i--)
        job.start[i] = next = NZ_MIN(job.start[i], next);
}

/* The step, compiled again for one type. */
INLINE void sift_reals(nz_sift_piece_job job, nz_type type, int64_t begin, int64_t end)
{
    job.from.type = type;
    for (int64_t k = begin; k < end; k++)
        nz_sift_piece(&job, k);
}

static void sift_pieces(void *argument, int64_t begin, int64_t end)
{
    const nz_sift_piece_job *job = argument;
    if (job->from.type == NZ_FLOAT64)
        sift_reals(*job, NZ_FLOAT64, begin, end);
    else if (job->from.type == NZ_FLOAT32)
        sift_reals(*job, NZ_FLOAT32, begin, end);
    else
        nz_sift_piece_range(argument, begin, end);
}

nz_status nz_cpu_run_step(nz_context *ctx, int step, int64_t count, const void *job)
{
#define RANGE(step, job_type) step##_range,
    static nz_range_body *const plain[] = {NZ_ITEM_STEPS(RANGE) NZ_CELL_STEPS(RANGE)};
    static nz_range_body *const faster[sizeof plain / sizeof *plain] = {
        [nz_read_offset_number] = read_offsets,
        [nz_start_rows_number] = start_rows,
        [nz_sift_piece_number] = sift_pieces,
        [nz_expand_cell_number] = nz_expand_cells,
        [nz_take_from_block_number] = nz_take_from_blocks,
        [nz_place_in_block_number] = nz_place_in_blocks,
    };
    nz_parallel_for(ctx, count, count, faster[step] ? faster[step] : plain[step], (void *)job);
    return NZ_OK;
}
