#include "cpu/dense/runs.h"
#include "matrix/dense.h"

#include <stdlib.h>
#include <string.h>

enum { SHORTEST_RUN_BYTES = 256, SHORT = 8 /* rows or columns */ };

static bool is_crossed(const nz_dense *view)
{
    return view->row_stride != 0 && view->col_stride != 0 && nz_runs_across(*view);
}

/* Whether several columns are one run, or fill a buffer only once. */
static bool suits_wide_tiles(const nz_dense *view)
{
    return !view->data || view->col_stride == 0 ||
           (view->row_stride == 1 && view->col_stride == view->rows);
}

/* Pieces of single columns, unless those are short, more cost nothing, or an operand runs the other
 * way. */
tiling nz_tiles_for_runs(const nz_dense *first, const nz_dense *x, const nz_dense *y)
{
    int64_t size = (int64_t)nz_type_size(first->type);
    if (x->data && x->type != first->type) /* the wider one must fit */
        size = 2 * NZ_MIN(size, (int64_t)nz_type_size(x->type));
    int64_t area = RUN_BYTES / NZ_MAX(size, 1);
    int64_t height = NZ_MIN(first->rows, area);
    bool wide = height * size < SHORTEST_RUN_BYTES ||
                (suits_wide_tiles(first) && suits_wide_tiles(x) && suits_wide_tiles(y));
    if (!(x->data && is_crossed(x)) && !(y->data && is_crossed(y)))
        return tiles_of(first, height, wide ? area / height : 1);
    height = NZ_MIN(height, area / NZ_MIN(first->cols, size < 8 ? 64 : 32));
    tiling tiles = tiles_of(first, height, area / height);
    tiles.by_rows = first->cols < first->rows; /* short lines are used up while they are cached */
    return tiles;
}

/* A tile in memory, with strides in scalars. */
typedef struct {
    char *data;
    int64_t row_stride, col_stride;
} block;

static block block_of(const nz_dense *view, tile t)
{
    int64_t place =
        t.row * view->row_stride + t.col * view->col_stride + t.member * view->batch_stride;
    return (block){(char *)view->data + place * (int64_t)nz_type_size(view->type), view->row_stride,
                   view->col_stride};
}

INLINE void move_as(int64_t size, int64_t rows, int64_t cols, block from, block to)
{
    for (int64_t j = 0; j < cols; j++) {
        const char *restrict x = from.data + j * from.col_stride * size;
        char *restrict z = to.data + j * to.col_stride * size;
        if (from.row_stride == 1 && to.row_stride == 1)
            memcpy(z, x, (size_t)(rows * size));
        else if (from.row_stride == 0 && to.row_stride == 1)
            for (int64_t i = 0; i < rows; i++)
                memcpy(z + i * size, x, (size_t)size);
        else
#pragma GCC unroll 4
            for (int64_t i = 0; i < rows; i++)
                memcpy(z + i * to.row_stride * size, x + i * from.row_stride * size, (size_t)size);
    }
}

/* The inner loop follows the view, which is not in the cache, unless it would be very short. */
static void move(const nz_dense *view, tile t, block from, block to)
{
    int64_t rows = t.rows, cols = t.cols;
    if (NZ_MIN(rows, cols) < SHORT ? rows < cols : is_crossed(view)) {
        rows = t.cols, cols = t.rows;
        from = (block){from.data, from.col_stride, from.row_stride};
        to = (block){to.data, to.col_stride, to.row_stride};
    }
    size_t size = nz_type_size(view->type);
    if (size == 2)
        move_as(2, rows, cols, from, to);
    else if (size == 4)
        move_as(4, rows, cols, from, to);
    else if (size == 8)
        move_as(8, rows, cols, from, to);
    else
        move_as(16, rows, cols, from, to);
}

static bool is_run(const nz_dense *view, tile t)
{
    return (t.rows == 1 || view->row_stride == 1) && (t.cols == 1 || view->col_stride == t.rows);
}

void *nz_open_run(const nz_dense *view, tile t, bool read, run_buffer *buffer)
{
    if (!view->data)
        return NULL;
    if (is_run(view, t))
        return block_of(view, t).data;
    block from = block_of(view, t);
    if (read && (buffer->source != from.data || buffer->rows != t.rows || buffer->cols != t.cols))
        move(view, t, from, (block){buffer->bytes, 1, t.rows});
    buffer->source = from.data, buffer->rows = t.rows, buffer->cols = t.cols;
    return buffer->bytes;
}

void nz_store_run(const nz_dense *view, tile t, const void *run)
{
    block to = block_of(view, t);
    if (run != to.data)
        move(view, t, (block){(char *)run, 1, t.rows}, to);
}

/* Only a wide transposition gains by the buffer. */
void nz_copy_tile(const nz_dense *from, const nz_dense *to, tile t, run_buffer *buffer)
{
    if (is_crossed(from) && NZ_MIN(t.rows, t.cols) >= SHORT) {
        block packed = {buffer->bytes, 1, t.rows};
        move(from, t, block_of(from, t), packed);
        move(to, t, packed, block_of(to, t));
    } else if (from->data != to->data) {
        move(to, t, block_of(from, t), block_of(to, t));
    }
}

void nz_fetch_tile_ahead(const nz_dense *view, tile t)
{
    int64_t size = (int64_t)nz_type_size(view->type);
    bool down = view->row_stride == 1;
    int64_t bytes = (down ? t.rows : t.cols) * size, pieces = down ? t.cols : t.rows;
    int64_t apart = (down ? view->col_stride : view->row_stride) * size;
    if (!view->data || (!down && view->col_stride != 1) || llabs(apart) < 2 * bytes ||
        pieces < SHORT)
        return;
    const char *corner = block_of(view, t).data;
    for (int64_t k = 0; k < pieces; k++)
        for (int64_t byte = 0; byte < bytes; byte += NZ_CACHE_LINE)
            __builtin_prefetch(corner + k * apart + byte, 0, 2);
}
