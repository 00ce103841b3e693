/* How a factorization lies on the card, and the tasks that work on it. Host C and kernels share it.
 *
 * A front's slots are cut into strips of at most TILE rows: first those of its pivots, which are
 * also its block columns, then those of its border. A strip of the factor holds its rows up to its
 * own diagonal tile, column-major and contiguous. The factorization is L D U with D diagonal, and
 * has one or two sides: side 0 is L, and side 1, for LU alone, is the transpose of U.
 *
 * A diagonal tile holds not a triangle but the matrix G that undoes it, G0 A G1^T = D. Whatever
 * pivoting went on inside the tile is folded into G, so nothing else knows of it.
 *
 * A front's update is a lower triangle packed by columns, for each side. */
#pragma once

#include "core/engine.h"
#include "core/memory.h"

enum {
    TILE = 64,
    WARP_TILE = 32,  /* a front of this size can be factored by one warp */
    GROUP_WIDTH = 8, /* columns that one task of a solve takes */
    /* The largest fronts that one block or one warp solves with; half of the rows may be pivots. */
    SMALL_SOLVE_ROWS = 128,
    WARP_SOLVE_ROWS = 96,
    /* An entry of A is packed as source, slot and column within its tile, from the top bit down. */
    ENTRY_COLUMN_BITS = 6,
    ENTRY_SLOT_BITS = 21,
};

typedef struct gpu_front {
    int32_t first_pivot, pivots, border;
    int32_t parent;
    int32_t first_strip, blocks,
        strips; /* the first `blocks` strips are the pivots'; a relay has an empty one */
    int32_t first_child, children;
    int32_t child_updates; /* tasks that write the children's updates */
    int64_t first_border;  /* in `border` and `border_slot` */
    int64_t update;        /* in `factor` */
} gpu_front;

typedef struct gpu_strip {
    int32_t first_slot;
    int16_t rows, ld;
    int64_t offset;         /* in one side of the factor */
    int64_t first_entry[2]; /* of this block column, by side; they end at the next strip's */
} gpu_strip;

/* A child, as its parent sees it. */
typedef struct gpu_child {
    int64_t first_border, update;
    int64_t first_cut; /* cuts[first_cut + i] of its border rows lie before the parent's strip i */
    int32_t border;
} gpu_child;

/* Factoring: tile (row, col) of a side, or with row = WHOLE_FRONT all of a small front.
 * Solving, forward on side 0 and backward on side 1: strip `row`, or with WHOLE_FRONT all of the
 * `col` small fronts that end with this one. */
typedef struct gpu_task {
    int32_t front, row, col, side;
} gpu_task;

enum { WHOLE_FRONT = -1 };

/* One kernel's tasks. Each waits only for those before it, in this launch or an earlier one. */
typedef struct gpu_launch {
    int64_t first_task, tasks;
    bool by_warps; /* one warp to a task, not a whole block */
} gpu_launch;

/* The entries that couple the stages, by row. */
typedef struct gpu_coupling {
    const int64_t *start, *source;
    const int32_t *index;
    void *values;
} gpu_coupling;

/* What kernels see. The plan is built in this form on the host, then moved to the card. */
typedef struct gpu_plan {
    nz_kind kind;
    int32_t members, n, outer, front_count, strip_count;
    const gpu_front *fronts;
    const gpu_strip *strips; /* with one more at the end */
    const gpu_child *children;
    const int32_t *cuts, *border, *border_slot;
    const uint64_t *entries[2];
    const bool *paired;
    const gpu_task *tasks;
    gpu_coupling coupling[2]; /* of the matrix and of its transpose */

    /* These and the couplings' values are the first member's; the next's lie `member_bytes` on. */
    int64_t member_bytes;
    int64_t side_size; /* scalars */
    void *factor;      /* its sides, and the updates, which may lie where it is yet to be written */
    void *pivots;
    int32_t *counters; /* of the factorization */
} gpu_plan;

enum { MAX_PHASES = 12, SOLVE_LAUNCHES = 3 };

struct nz_factors {
    nz_factors_info info;
    nz_pool pool, value_pool;
    nz_type type;
    gpu_plan plan;
    int64_t entry_count, cut_count, task_count, coupling_count, factor_size, border_count;
    int32_t stages, phases, phase_start[MAX_PHASES + 1];
    gpu_launch factor_launches[2 * MAX_PHASES];
    gpu_launch *solve_launches; /* SOLVE_LAUNCHES for each stage */
};

/* A front that one task factors, in shared memory. */
static inline bool gpu_is_whole(int32_t pivots, int32_t border)
{
    return pivots + border <= TILE;
}

/* relays.c: changes a shallow copy of the analysis, with new arrays from `scratch`. */
nz_status nz_cuda_add_relays(nz_context *ctx, nz_pool *scratch, nz_symbolic *tree);

/* layout.c: fills in the plan but for its tasks, with host arrays from `scratch`. */
nz_status nz_cuda_lay_out(nz_context *ctx, const nz_symbolic *symbolic, nz_pool *scratch,
                          nz_factors *factors);

/* phases.c: places the updates of a plan that has its strips. `seconds` is its predicted time. */
nz_status nz_cuda_place_updates(nz_context *ctx, nz_pool *scratch, double seconds,
                                gpu_front *fronts, nz_factors *factors);

/* schedule.c: adds the tasks and the launches. */
nz_status nz_cuda_schedule(nz_context *ctx, const nz_symbolic *symbolic, nz_pool *scratch,
                           nz_factors *factors);

/* cost.c */
double nz_cuda_front_work(nz_kind kind, int32_t pivots, int32_t border);
double nz_cuda_front_span(nz_kind kind, int32_t pivots, int32_t border);

/* factor.cu */
int64_t nz_cuda_factor_counters(const gpu_plan *plan);
nz_status nz_cuda_factor(nz_context *ctx, const nz_factors *factors, const void *values,
                         const nz_pivoting *pivoting, const uint8_t *skip,
                         nz_factor_report *reports);

/* follow.cu: waits for the factorization of one member, which was the last thing queued. */
nz_status nz_cuda_follow(nz_context *ctx, const nz_factors *factors);

/* solve.cu */
size_t nz_cuda_solve_bytes(const nz_context *ctx, const nz_factors *factors, int width);
nz_status nz_cuda_solve(nz_context *ctx, const nz_factors *factors, bool transposed, void *x,
                        int width, const uint8_t *skip, void *workspace);

/* Half of a solve, for one member and one stage. The backward half starts by dividing by D. */
nz_status nz_cuda_sweep(nz_context *ctx, const nz_factors *factors, bool transposed, bool forward,
                        void *x, int width, void *workspace);

/* update.cu */
nz_status nz_cuda_read_update(nz_context *ctx, const nz_factors *factors, const nz_update_job *job);
