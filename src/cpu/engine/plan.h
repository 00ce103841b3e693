/* How the CPU engine stores a factorization, and how it cuts the work into jobs.
 *
 * Every kind is factored as L D U with unit triangles. A front is held as one or two lower
 * triangles, its sides: U^T with the diagonal and L for LU, or L alone for the symmetric kinds. A
 * side is cut into strips of one SIMD vector's height, and a strip is its columns, one vector each,
 * up to the diagonal. That is the layout a matrix product wants, so nothing large is ever repacked.
 *
 * The rows of a front are its pivots, zeros up to a whole strip, its border, and zeros again. The
 * pivots' columns are the panel, which is kept; the others are the update for the parent. */
#pragma once

#include "analysis/symbolic.h"
#include "core/scalar.h"
#include "cpu/isa.h"

#include <string.h>

enum {
    NZ_BLOCK = 32,       /* pivots are chosen inside diagonal blocks of this order */
    NZ_TILE_UNIT = 96,   /* tiles are whole blocks, and whole groups of strips */
    NZ_MAX_TILE = 288,   /* no more rows than this are assembled at once */
    NZ_WHOLE_ROWS = 256, /* larger fronts are cut into tiles */
    NZ_SOLVE_TILE = 96,
    NZ_DEPTH = 96, /* the most pivots that one product applies */
    NZ_GAP = 2,    /* in `planned`: a block's last column, left empty so as not to split a pair */
};

typedef struct nz_span {
    int32_t begin, end;
} nz_span;

typedef struct nz_bundle nz_bundle; /* cpu/engine/bundle.h */

/* One of the analysis's fronts, or a bundle of very sparse ones. */
typedef struct nz_front {
    int32_t first, pivots, border;  /* the first position, and two counts */
    int32_t columns;                /* of the panel: the pivots and the gaps among them */
    int32_t parent, child, sibling; /* the first child and the next one; -1 for none */
    int32_t root;                   /* the last of the analysis's fronts that it stands for */
    int32_t inner;                  /* border rows that are pivots of the parent */
    int32_t tile;                   /* 0 if the front is handled whole */
    bool exported;                  /* its update leaves its job, and so is not on a stack */
    int64_t diagonal;               /* its first column in the arrays of nz_diagonal */
    int64_t panel[2], update;       /* offsets in vectors; the panel's by side */
    int64_t rows;                   /* offset of its rows in a solve */
    const int32_t *position;        /* of each border row */
    const int32_t *parent_row;      /* of each border row */
    const int32_t *column;          /* of each pivot; NULL without gaps */
    nz_bundle *bundle;              /* NULL for a dense front */
} nz_front;

/* D and its inverse, for each column of each panel. */
typedef struct nz_diagonal {
    void *d, *inverse;
    void *d_off, *inverse_off; /* the entries (p, p + mate[p]); NULL unless the kind is LDL */
    int8_t *mate;              /* 1, -1, or 0 for a 1x1 pivot; likewise */
    int8_t *moved;             /* row p of its block was row p + moved[p]; NULL for Cholesky */
    int8_t *planned;           /* `mate` as the analysis has it, or NZ_GAP; NULL without pairs */
} nz_diagonal;

/* Consecutive fronts for one thread, or one front whose tiles the team shares. Jobs form a forest
 * in postorder. */
typedef struct nz_job {
    nz_span fronts;
    int32_t parent, children;
    int32_t after;    /* the memory of its update is free once so many of the order are done */
    int32_t counters; /* offset of its tasks' progress counters */
    bool shared;
    double seconds,
        solved_before; /* to factor it, and to solve the earlier ones that are not shared */
} nz_job;

/* Consecutive stages that a solve takes together: one that is worth a team, or many small ones. */
typedef struct nz_segment {
    nz_span stages, fronts;
    nz_span jobs;    /* empty for small stages */
    int32_t threads; /* that are worth starting */
} nz_segment;

typedef struct nz_kernels nz_kernels;

struct nz_factors {
    nz_factors_info info;
    nz_pool pool;
    const nz_symbolic *symbolic;
    nz_isa isa;
    const nz_kernels *kernels;
    nz_kind kind;
    nz_type type;
    int32_t lanes, sides;
    const bool *paired; /* the analysis's, or NULL if the kind has no use for pairs */

    int32_t front_count, job_count, segment_count, counter_count;
    nz_front *fronts;
    nz_bundle *bundles, *bundles_end; /* in the order of their fronts */
    int32_t *stage_start;             /* as in the analysis, but in these fronts */
    nz_job *jobs;
    nz_segment *segments;
    int32_t *factor_order; /* of the jobs, children first */
    bool in_postorder;     /* `factor_order` is the identity */
    double seconds;
    int32_t useful_threads;

    int64_t column_count;
    int64_t panel_vectors, arena_vectors;
    int64_t stack_vectors, scratch_vectors; /* for each thread */
    int64_t exported_rows, stack_rows;

    /* These come with the first factorization. */
    int32_t threads;
    void *panels, *arena, *stacks, *coupling, *team_state;
    struct nz_tally *tallies;
    nz_diagonal diagonal;
};

/* The steps of planning, in order. Each may leave plan->pool failed. */
void nz_group_fronts(const nz_context *ctx, nz_factors *plan);
void nz_compile_bundles(const nz_context *ctx, nz_factors *plan);
void nz_lay_out_panels(const nz_context *ctx, nz_factors *plan);
void nz_cut_into_jobs(const nz_context *ctx, nz_factors *plan);
void nz_place_updates(const nz_context *ctx, nz_factors *plan);

/* `lanes` is a power of two. */
static inline int32_t nz_whole_strips(int32_t rows, int32_t lanes)
{
    return (rows + lanes - 1) & -lanes;
}

static inline int32_t nz_front_rows(const nz_front *front, int32_t lanes)
{
    return nz_whole_strips(front->columns, lanes) + nz_whole_strips(front->border, lanes);
}

/* The vectors in the first strips of a triangle. */
static inline int64_t nz_triangle_size(int64_t strips, int32_t lanes)
{
    return (strips * (strips + 1) >> 1) * lanes;
}

/* Where a strip of one side of a panel starts. */
static inline int64_t nz_strip_start(int32_t columns, int32_t strip, int32_t lanes)
{
    int32_t short_strips = NZ_MIN(strip, (columns - 1) / lanes);
    return nz_triangle_size(short_strips, lanes) + (int64_t)(strip - short_strips) * columns;
}

/* Each side of all panels is one stream, in the order of the fronts. */
static inline void *nz_panel_of(const nz_factors *plan, const nz_front *front, int side)
{
    return (char *)plan->panels + front->panel[side] * plan->lanes * nz_type_size(plan->type);
}

/* The vectors in one side. */
static inline int64_t nz_panel_size(const nz_front *front, int32_t lanes)
{
    return nz_strip_start(front->columns, nz_front_rows(front, lanes) / lanes, lanes);
}

static inline int64_t nz_update_size(const nz_front *front, int32_t lanes)
{
    return nz_triangle_size((front->border + lanes - 1) / lanes, lanes);
}

/* The row that holds one of the analysis's slots. */
static inline int32_t nz_row_of_slot(const nz_front *front, int32_t slot, int32_t lanes)
{
    if (front->column && slot < front->pivots)
        return front->column[slot];
    int32_t padding = nz_whole_strips(front->columns, lanes) - front->pivots;
    return slot + (slot < front->pivots ? 0 : padding);
}

/* The rows of a front, cut so that no tile holds both pivots and border. */
typedef struct nz_tiling {
    int32_t tile, pivot_rows, rows;
    int32_t pivot_tiles, tiles;
} nz_tiling;

static inline nz_tiling nz_tile_front(const nz_front *front, int32_t tile, int32_t lanes)
{
    int32_t pivot_tiles = (front->columns + tile - 1) / tile;
    return (nz_tiling){tile, nz_whole_strips(front->columns, lanes), nz_front_rows(front, lanes),
                       pivot_tiles, pivot_tiles + (front->border + tile - 1) / tile};
}

static inline nz_span nz_tile_rows(const nz_tiling *tiling, int32_t index)
{
    bool pivots = index < tiling->pivot_tiles;
    int32_t begin = pivots ? index * tiling->tile
                           : tiling->pivot_rows + (index - tiling->pivot_tiles) * tiling->tile;
    int32_t limit = pivots ? tiling->pivot_rows : tiling->rows;
    return (nz_span){begin, NZ_MIN(begin + tiling->tile, limit)};
}

/* How many of `count` ascending numbers are less than `bound`. */
static inline int32_t nz_count_below(const int32_t *sorted, int32_t count, int32_t bound)
{
    if (count == 0 || sorted[0] >= bound)
        return 0;
    if (sorted[count - 1] < bound)
        return count;
    int32_t last = 0;
    for (int32_t left = count; left > 1; left -= left / 2)
        last += sorted[last + left / 2] < bound ? left / 2 : 0;
    return last + 1;
}

static inline int32_t nz_slot_of_position(const nz_front *front, int32_t position)
{
    if (position < front->first + front->pivots)
        return position - front->first;
    return front->pivots + nz_count_below(front->position, front->border, position);
}

static inline nz_span nz_find_span(const int32_t *sorted, int32_t count, nz_span values)
{
    return (nz_span){nz_count_below(sorted, count, values.begin),
                     nz_count_below(sorted, count, values.end)};
}

/* The pivots that lie in some rows. */
static inline nz_span nz_pivots_in(const nz_front *front, nz_span rows)
{
    if (front->column)
        return nz_find_span(front->column, front->pivots, rows);
    return (nz_span){rows.begin, NZ_MIN(rows.end, front->pivots)};
}

/* The column of the panel that holds a pivot. */
static inline int32_t nz_pivot_column(const nz_front *front, int32_t pivot)
{
    return front->column ? front->column[pivot] : pivot;
}

/* The matrix's entries that go to one side. */
static inline const nz_entry_lists *nz_entries_of_side(const nz_symbolic *symbolic, int side)
{
    return side ? &symbolic->lower : &symbolic->upper;
}

/* What the imaginary part of an entry's mirror image is multiplied by. */
static inline int nz_mirror_sign(const nz_factors *plan)
{
    return nz_is_hermitian(plan->kind) ? -1 : 1;
}

/* Whether pivoting has exchanged rows in the block whose `moved` starts here. */
static inline bool nz_has_moved_rows(const int8_t *moved)
{
    static const int8_t unmoved[NZ_BLOCK];
    return memcmp(moved, unmoved, NZ_BLOCK) != 0;
}
