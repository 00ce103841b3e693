#include "cpu/formats/blocks.h"

#include "core/parallel.h"
#include "core/processor.h"
#include "core/scalar.h"
#include "matrix/steps/cells.h"

/* A range of cells stands for the rows that start in it. */
static int32_t first_row_from(const nz_csr *a, int64_t cell)
{
    return cell == 0 ? 0 : nz_search_row(a->start, a->rows, 0, cell - 1) + 1;
}

/* Or for the rows of blocks that do, by their number. */
static int32_t first_block_row_from(const nz_csr *a, nz_blocks blocks, int64_t cell)
{
    return (int32_t)nz_ceil_div(first_row_from(a, cell), blocks.rows);
}

/* All rows of a block are taken together, since each end of a row is a wrong branch. */
INLINE void expand_rows(const nz_grain_job job, int32_t first, int32_t past, nz_blocks blocks)
{
    for (int32_t i = first; i < past; i++) {
        const int64_t begin = job.coarse.start[i], end = job.coarse.start[i + 1];
        const int64_t length = (end - begin) * blocks.cols;
        for (int64_t block = begin, p = begin * nz_block_size(blocks); block < end;
             block++, p += blocks.cols) {
            const int32_t left = job.coarse.col[block] * blocks.cols;
            for (int32_t down = 0; down < blocks.rows; down++)
                for (int32_t k = 0; k < blocks.cols; k++)
                    job.col[p + down * length + k] = left + k;
            for (int32_t down = 0; job.source && down < blocks.rows; down++)
                for (int32_t k = 0; k < blocks.cols; k++)
                    job.source[p + down * length + k] =
                        2 * (block * nz_block_size(blocks) + nz_in_block(blocks, down, k));
        }
    }
}

static bool has_side(nz_blocks blocks, int32_t side)
{
    return blocks.rows == side && blocks.cols == side;
}

void nz_expand_cells(void *argument, int64_t begin, int64_t end)
{
    const nz_grain_job *job = argument;
    const nz_blocks blocks = job->blocks;
    const int32_t first = first_block_row_from(&job->over, blocks, begin),
                  past = first_block_row_from(&job->over, blocks, end);
    if (has_side(blocks, 2))
        expand_rows(*job, first, past, (nz_blocks){2, 2, blocks.column_major});
    else if (has_side(blocks, 3))
        expand_rows(*job, first, past, (nz_blocks){3, 3, blocks.column_major});
    else
        expand_rows(*job, first, past, blocks);
}

/* One set of values of `size` bytes, and a row of scalars within its row of blocks. */
typedef struct {
    const char *from;
    char *to;
    int64_t from_step, to_step; /* in bytes */
    int64_t block, past_block, cell, past_cell;
    int64_t within, beside; /* the row's first place in a block, and the step to the next */
    size_t size;
} row_walk;

/* More than one value must be adjacent on both sides. */
INLINE void move(const row_walk *w, int64_t to, int64_t from, int32_t count)
{
    memcpy(w->to + to * w->to_step, w->from + from * w->from_step, count * w->size);
}

/* Takes the whole row of blocks, `run` values at a time. */
INLINE void take_runs(row_walk w, nz_blocks blocks, int32_t run)
{
    const int64_t length = w.past_cell - w.cell, below = nz_in_block(blocks, 1, 0);
    for (; w.block < w.past_block; w.block++, w.cell += blocks.cols)
        for (int32_t down = 0; down < blocks.rows; down++)
            for (int32_t k = 0; k < blocks.cols; k += run)
                move(&w, w.cell + down * length + k,
                     w.block * nz_block_size(blocks) + down * below + k * w.beside, run);
}

INLINE void take_rows(row_walk w, nz_blocks blocks)
{
    if (!blocks.column_major && w.from_step == (int64_t)w.size && w.to_step == (int64_t)w.size)
        take_runs(w, blocks, blocks.cols);
    else
        take_runs(w, blocks, 1);
}

INLINE void place_row(const nz_place_job *job, row_walk w)
{
    const int64_t width = job->blocks.cols;
    for (int64_t left = -width; w.cell < w.past_cell; w.cell++) {
        const int32_t j = job->over.col[w.cell];
        while (j >= left + width)
            left = job->coarse.col[w.block++] * width;
        move(&w, (w.block - 1) * nz_block_size(job->blocks) + w.within + (j - left) * w.beside,
             w.cell, 1);
    }
}

INLINE void move_rows(const nz_place_job job, int64_t begin, int64_t end, bool takes, int64_t size)
{
    const nz_blocks blocks = job.blocks;
    const int32_t first = first_block_row_from(&job.over, blocks, begin) * blocks.rows;
    const int32_t past = first_block_row_from(&job.over, blocks, end) * blocks.rows;
    for (int64_t set = 0; set < nz_members(job.to); set++)
        for (int32_t i = first; i < past; i += takes ? blocks.rows : 1) {
            const int64_t *start = job.coarse.start + i / job.blocks.rows;
            const row_walk w = {
                .from = (const char *)job.from.data + set * job.from.batch_stride * size,
                .to = (char *)job.to.data + set * job.to.batch_stride * size,
                .from_step = job.from.row_stride * size,
                .to_step = job.to.row_stride * size,
                .block = start[0],
                .past_block = start[1],
                .cell = job.over.start[i],
                .past_cell = job.over.start[i + 1],
                .within = nz_in_block(job.blocks, i % job.blocks.rows, 0),
                .beside = nz_in_block(job.blocks, 0, 1),
                .size = size,
            };
            if (!takes)
                place_row(&job, w);
            else if (has_side(blocks, 2))
                take_rows(w, (nz_blocks){2, 2, blocks.column_major});
            else if (has_side(blocks, 3))
                take_rows(w, (nz_blocks){3, 3, blocks.column_major});
            else
                take_rows(w, blocks);
        }
}

INLINE void move_values(const nz_place_job *job, int64_t begin, int64_t end, bool takes)
{
    const size_t size = nz_type_size(job->to.type);
    if (size == 2)
        move_rows(*job, begin, end, takes, 2);
    else if (size == 4)
        move_rows(*job, begin, end, takes, 4);
    else if (size == 8)
        move_rows(*job, begin, end, takes, 8);
    else
        move_rows(*job, begin, end, takes, 16);
}

void nz_take_from_blocks(void *job, int64_t begin, int64_t end)
{
    move_values(job, begin, end, true);
}

void nz_place_in_blocks(void *job, int64_t begin, int64_t end)
{
    move_values(job, begin, end, false);
}

typedef struct {
    nz_csr a;
    nz_blocks blocks;
    int32_t *drafts, *spare; /* a row of blocks has the room of its cells in each */
    int64_t *start;
    int32_t *col;
} covering;

/* Writes the union of `count` sorted blocks and those that a row touches, and returns its size. */
static int64_t add_row(const covering *job, int64_t i, const int32_t *known, int64_t count,
                       int32_t *restrict to)
{
    const int32_t *col = job->a.col + job->a.start[i], *end = job->a.col + job->a.start[i + 1];
    const int32_t *past = known + count;
    const uint32_t width = job->blocks.cols;
    int64_t size = 0;
    int32_t last = -1;
    while (col < end) {
        const int32_t own = (int32_t)((uint32_t)*col / width);
        const int32_t other = known < past ? *known : INT32_MAX, least = NZ_MIN(own, other);
        to[size] = least;
        size += least != last;
        last = least;
        col += own <= other;
        known += other <= own;
    }
    for (; known < past; known++)
        to[size++] = *known;
    return size;
}

static bool repeats_row(const nz_csr *a, int64_t i)
{
    const int64_t *start = a->start + i, length = start[1] - start[0];
    return length == start[0] - start[-1] &&
           !memcmp(a->col + start[0], a->col + start[-1], length * sizeof *a->col);
}

static void draft_rows(void *argument, int64_t begin, int64_t end)
{
    const covering *job = argument;
    for (int64_t block_row = begin; block_row < end; block_row++) {
        const int64_t first = block_row * job->blocks.rows, room = job->a.start[first];
        int32_t *known = job->spare + room, *next = job->drafts + room;
        int64_t count = 0;
        for (int64_t i = first; i < first + job->blocks.rows; i++) {
            if (job->a.start[i] == job->a.start[i + 1] || (i > first && repeats_row(&job->a, i)))
                continue;
            count = add_row(job, i, known, count, next);
            int32_t *const written = next;
            next = known, known = written;
        }
        if (known != job->drafts + room)
            memcpy(job->drafts + room, known, count * sizeof *known);
        job->start[block_row] = count;
    }
}

static void collect_rows(void *argument, int64_t begin, int64_t end)
{
    const covering *job = argument;
    for (int64_t i = begin; i < end; i++)
        memcpy(job->col + job->start[i], job->drafts + job->a.start[i * job->blocks.rows],
               (job->start[i + 1] - job->start[i]) * sizeof *job->col);
}

nz_status nz_cpu_cover(nz_context *ctx, const nz_csr *a, nz_blocks blocks, nz_sorted *out)
{
    const int32_t rows = a->rows / blocks.rows;
    const int64_t cells = a->start[a->rows];
    covering job = {*a, blocks, .drafts = nz_take(ctx, out->map_pool, cells, sizeof *job.drafts),
                    .spare = nz_take(ctx, out->map_pool, cells, sizeof *job.spare),
                    .start = nz_take(ctx, out->csr_pool, (int64_t)rows + 1, sizeof *job.start)};
    if (!job.drafts || !job.spare || !job.start)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, rows, 2 * cells + rows, draft_rows, &job);
    nz_prefix_sums(job.start, rows);
    if (!(job.col = nz_take(ctx, out->csr_pool, job.start[rows], sizeof *job.col)))
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, rows, job.start[rows] + rows, collect_rows, &job);
    out->csr = (nz_csr){rows, a->cols / blocks.cols, job.start, job.col};
    out->map = (nz_entry_map){.cells = job.start[rows]};
    return NZ_OK;
}
