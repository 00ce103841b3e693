/* The CPU's analysis of a triangle. Rows are solved in the order of elimination, or in tasks that
 * wait only for earlier ones. Every way gives the same bits.
 *
 *   tiles.c   Tasks for meshes and grids, whose rows need their neighbours.
 *   relay.c   Tasks for triangles whose rows mostly need unknowns from long before.
 *   script.c  An order within tasks, for rows that are short and uneven. */
#pragma once

#include "core/triangular_ops.h"

enum { NZ_ROW_WORK = 3 }; /* work is counted in entries */
enum { NZ_LONG_ROW = 12, NZ_MOST_LATE_ROWS = 64 };

typedef struct nz_row_task {
    int32_t end;    /* in `order` */
    int32_t after;  /* it needs only tasks before this one */
    int64_t script; /* where its part begins */
} nz_row_task;

typedef struct nz_row_schedule {
    int32_t *count;              /* by row, as in nz_half_row */
    int32_t first_without_pivot; /* a row, or the number of rows */
    int32_t *order;              /* keeps the rows of a block together; NULL without tasks */
    nz_row_task *tasks;
    int32_t task_count;
    int threads;  /* that tiles can keep busy, or 1 */
    bool relayed; /* tasks come in pairs: the early and the late rows of a leg */

    /* Runs of rows. Each has their count of entries, or NZ_LONG_ROW for any more, and their number.
     * Then follows each row's index and, unless it is long, its edge and its columns. */
    int32_t *script;
    int32_t window; /* the rows that are sorted into runs together */
} nz_row_schedule;

typedef struct nz_counted_triangle {
    const nz_rows *a;
    int32_t rows; /* of scalars */
    bool upper;
    int32_t *count;
    int64_t first_without_pivot, work;
} nz_counted_triangle;

/* Turns a place in the order of elimination into a row, and back. */
static inline int32_t nz_mirrored(int32_t index, int32_t rows, bool upper)
{
    return upper ? rows - 1 - index : index;
}

/* As in nz_half_row. */
static inline int64_t nz_edge_cell(const nz_rows *a, int32_t i, bool upper)
{
    return a->csr.start[(a->blocks.rows > 1 ? i / a->blocks.rows : i) + upper] - upper;
}

/* The place of the unknown that entry e of row i needs, in a matrix of scalars. */
static inline int32_t nz_needed_place(const nz_counted_triangle *t, int32_t i, int32_t e)
{
    const int64_t cell = t->upper ? t->a->csr.start[i + 1] - 1 - e : t->a->csr.start[i] + e;
    return nz_mirrored(t->a->csr.col[cell], t->rows, t->upper);
}

static inline int32_t nz_row_at(const int32_t *order, int32_t k, int32_t rows, bool upper)
{
    return order ? order[k] : nz_mirrored(k, rows, upper);
}

static inline int32_t nz_task_begin(const nz_row_schedule *plan, int32_t task)
{
    return task ? plan->tasks[task - 1].end : 0;
}

/* These give the plan tasks, and return about how many times as fast the context's threads will be
 * as one. They return 0 for a triangle that does not suit them, or without memory. */
double nz_find_tiles(nz_context *ctx, const nz_counted_triangle *t, nz_pool *pool,
                     nz_row_schedule *plan);
double nz_find_relay(nz_context *ctx, const nz_counted_triangle *t, nz_pool *pool,
                     nz_row_schedule *plan);

/* Gives the plan a script if that pays and takes no more than `room` bytes. */
void nz_write_script(nz_context *ctx, const nz_counted_triangle *t, int64_t room, nz_pool *pool,
                     nz_row_schedule *plan);

nz_status nz_cpu_schedule_triangle(nz_context *ctx, const nz_triangular_job *job, nz_pool *pool,
                                   const void **analysis);
