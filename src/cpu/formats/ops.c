/* The table of matrix/format_ops.h on the CPU. */
#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"
#include "cpu/backend.h"
#include "cpu/formats/blocks.h"
#include "cpu/formats/sort.h"
#include "cpu/formats/steps.h"
#include "matrix/steps/access.h"

static nz_status prefix_sums(nz_context *ctx, int64_t *counts, int64_t n)
{
    (void)ctx;
    nz_prefix_sums(counts, n);
    return NZ_OK;
}

typedef struct {
    nz_entries in;
    int32_t *col;
    nz_entry_findings *found;
} inspection;

/* Copies indices from 0 to `out`. Returns whether all were below `bound`. */
INLINE bool narrow(const nz_entries *in, const void *array, int64_t first, int count, int32_t bound,
                   int32_t *restrict out)
{
    uint32_t most = 0;
    uint64_t high = 0;
    if (in->wide) {
        for (int k = 0; k < count; k++) {
            uint64_t index = ((const uint64_t *)array)[first + k] - (uint64_t)in->base;
            out[k] = (int32_t)index;
            most = NZ_MAX(most, (uint32_t)index);
            high |= index >> 32;
        }
    } else {
        for (int k = 0; k < count; k++) {
            uint32_t index = ((const uint32_t *)array)[first + k] - (uint32_t)in->base;
            out[k] = (int32_t)index;
            most = NZ_MAX(most, index);
        }
    }
    return most < (uint32_t)bound && !high;
}

static int64_t first_fault(const nz_entries *in, int64_t k)
{
    while ((uint64_t)nz_entry_col(in, k) < (uint64_t)in->cols &&
           (in->start || (uint64_t)nz_entry_row(in, k) < (uint64_t)in->rows))
        k++;
    return k;
}

/* Works on pieces that stay in the cache, each with the entry before it. Neighbours are compared
 * whatever their rows, so that the loop is a plain one, and those at a row's start are taken back.
 */
NZ_CLONED static void inspect_entries(void *argument, int64_t begin, int64_t end)
{
    enum { PIECE = 2048 };
    const inspection *job = argument;
    const nz_entries in = job->in;
    int32_t row[PIECE + 1], col[PIECE + 1];
    bool descends = false;
    int64_t i = in.start ? nz_search_row(in.start, in.rows, 0, begin) : 0;
    for (; begin < end; begin += PIECE) {
        int64_t first = NZ_MAX(begin - 1, 0), past = NZ_MIN(end, begin + PIECE);
        int count = (int)(past - first);
        if (!narrow(&in, in.col, first, count, in.cols, col) ||
            (!in.start && !narrow(&in, in.row, first, count, in.rows, row))) {
            nz_raise_shared(&job->found->entry_fault, in.count - first_fault(&in, first));
            return;
        }
        if (job->col)
            memcpy(job->col + begin, col + (begin - first), (size_t)(past - begin) * sizeof *col);
        int descents = 0;
        if (in.start) {
            for (int k = 1; k < count; k++)
                descents += col[k] <= col[k - 1];
            for (; in.start[i] < past; i++) {
                const int64_t k = in.start[i] - first;
                if (k > 0)
                    descents -= (in.start[i + 1] > in.start[i]) & (col[k] <= col[k - 1]);
            }
        } else {
            for (int k = 1; k < count; k++)
                descents +=
                    (row[k] < row[k - 1]) | ((row[k] == row[k - 1]) & (col[k] <= col[k - 1]));
        }
        descends |= descents > 0;
    }
    nz_raise_shared(&job->found->descents, descends);
}

static nz_status inspect(nz_context *ctx, const nz_entries *in, int32_t *col,
                         nz_entry_findings *found)
{
    if (!found->offset_fault)
        nz_parallel_for(ctx, in->count, in->count / 2, inspect_entries,
                        &(inspection){*in, col, found});
    return NZ_OK;
}

const nz_format_ops nz_cpu_format_ops = {
    .run = nz_cpu_run_step,
    .prefix_sums = prefix_sums,
    .inspect = inspect,
    .compress = nz_cpu_compress,
    .transpose = nz_cpu_transpose,
    .transpose_values = nz_cpu_transpose_values,
    .cover = nz_cpu_cover,
};
