/* Brings the entrywise loops their operands as runs of scalars, whatever the views' strides. A tile
 * that is not one run already passes through a buffer. */
#pragma once

#include "cpu/dense/tiles.h"

enum { RUN_BYTES = 16384 };

/* Serves one view. It remembers the tile that it holds, which a broadcast asks for many times. */
typedef struct run_buffer {
    const char *source; /* must start as NULL */
    int64_t rows, cols;
    _Alignas(NZ_CACHE_LINE) char bytes[RUN_BYTES];
} run_buffer;

/* For views that are lined up, of which the last two may be without data. */
tiling nz_tiles_for_runs(const nz_dense *first, const nz_dense *x, const nz_dense *y);

/* Where a tile's scalars follow one another, column after column: in the view if they do there, and
 * otherwise in the buffer, which is filled if it is to be `read`. NULL for a view without data. */
void *nz_open_run(const nz_dense *view, tile t, bool read, run_buffer *buffer);

/* Writes a run to the tile, unless it lies there. */
void nz_store_run(const nz_dense *view, tile t, const void *run);

void nz_copy_tile(const nz_dense *from, const nz_dense *to, tile t, run_buffer *buffer);

/* Asks for a tile whose short pieces the processor would not see coming. */
void nz_fetch_tile_ahead(const nz_dense *view, tile t);
