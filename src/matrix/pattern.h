/* The insides of patterns and sparse matrices. */
#pragma once

#include "matrix/operands.h"

/* A pattern is made in one form, on the device where its indices lay. All others are plans. */
struct nz_pattern {
    nz_pool pool; /* owns the struct, and the arrays of `home` unless they are on loan */
    atomic_long references;
    nz_pattern_info info;
    bool mirrored; /* one triangle is stored, and the other made from it */
    nz_triangle triangle;
    bool skewed; /* known not to be symmetric */

    nz_rows home;
    bool by_columns; /* `home` has the rows of the transpose */
    nz_device device;
    bool borrowed;      /* home.csr.col is the caller's */
    nz_pattern *lender; /* a reference to the pattern that owns home.csr, or NULL */
    int gpu;

    nz_plans plans;
};

struct nz_sparse {
    nz_pool pool; /* owns the struct, and the values unless they are borrowed */
    nz_pattern *pattern;
    nz_dense values;
    int gpu; /* the card that holds the values, if one does */
    nz_ownership ownership;
    nz_staging staging;
    nz_plans plans;
};

/* An empty pattern on `device`, with one reference; NULL if memory ran out. */
nz_pattern *nz_pattern_allocate(const nz_context *ctx, nz_device device);

/* Gives a new pattern its form, and describes it as one with an entry for each cell. */
void nz_pattern_settle(nz_pattern *pattern, const nz_rows *rows, bool by_columns);

/* Whether the rows of the pattern, or of its transpose, are those of the transpose of `home`. */
static inline bool nz_must_turn(const nz_pattern *pattern, bool transposed)
{
    return transposed != pattern->by_columns &&
           !(pattern->mirrored && pattern->info.symmetry == NZ_SYMMETRIC);
}

/* The rows of the pattern or of its transpose in host memory or on the context's GPU, with a map to
 * the entries. They are made on first use, from any thread, and last as long as the pattern. */
nz_status nz_pattern_rows(nz_context *ctx, nz_pattern *pattern, nz_device device, bool transposed,
                          nz_grain grain, nz_rows *out);

/* Queues the scalar rows of `blocks` into these arrays, and unless `source` is NULL their map to
 * the blocks' values. */
nz_status nz_spell_out(nz_context *ctx, nz_device device, const nz_rows *blocks, int64_t *start,
                       int32_t *col, int64_t *source, nz_rows *out);

/* For two of one shape, with so many cells each, on the context's device. */
nz_status nz_same_cells(nz_context *ctx, const nz_csr *a, const nz_csr *b, int64_t cells,
                        bool *same);

/* Whether two patterns have the same cells. Their entries may be stored in different ways. */
nz_status nz_pattern_equal(nz_context *ctx, nz_pattern *a, nz_pattern *b, bool *equal);

/* Whether they also take the same entries in the same order. */
nz_status nz_pattern_stored_alike(nz_context *ctx, nz_pattern *a, nz_pattern *b, bool *alike);

/* One member's rows and columns, without arrays. */
static inline nz_csr nz_pattern_shape(const nz_pattern *pattern)
{
    return (nz_csr){.rows = (int32_t)pattern->info.rows, .cols = (int32_t)pattern->info.cols};
}

/* What the pattern and its plans hold on `device`. */
size_t nz_pattern_bytes(const nz_pattern *pattern, nz_device device);

/* Sizes of at least 1, and an order only where it matters. */
static inline nz_blocks nz_plain_blocks(int32_t rows, int32_t cols, bool column_major)
{
    return (nz_blocks){rows ? rows : 1, cols ? cols : 1, column_major && rows > 1 && cols > 1};
}

/* The same values, read as the transposed block. */
static inline nz_blocks nz_transposed_blocks(nz_blocks blocks)
{
    return nz_plain_blocks(blocks.cols, blocks.rows, !blocks.column_major);
}

static inline bool nz_by_columns(nz_format format)
{
    return format == NZ_CSC || format == NZ_BSC;
}

static inline bool nz_has_blocks(nz_format format)
{
    return format == NZ_BSR || format == NZ_BSC;
}

/* Whether a pattern can have so many rows and columns, none of them negative. */
nz_status nz_check_dimensions(nz_context *ctx, int64_t rows, int64_t cols, int64_t members);

/* Checks the format, and that its blocks tile a matrix of this shape. */
nz_status nz_check_blocks(nz_context *ctx, nz_format format, nz_blocks blocks, int64_t rows,
                          int64_t cols);

/* Checks what nz_indices and nz_index_arrays share, and one of their arrays, unless it is NULL. */
nz_status nz_check_indexing(nz_context *ctx, nz_index_type type, int base, nz_device device);
nz_status nz_check_index_array(nz_context *ctx, const void *array, nz_index_type type,
                               nz_device device, const char *name);

/* Whether the context can read the matrix's values. */
nz_status nz_check_sparse(nz_context *ctx, const nz_sparse *a);

/* Refuses a result that stores one triangle, for operations that would lose the other. */
nz_status nz_check_whole(nz_context *ctx, const nz_sparse *c);

/* Whether the view has the matrix's type, and this many members. */
nz_status nz_check_like_values(nz_context *ctx, const nz_sparse *a, nz_dense view, int64_t batch);

/* The values of a view, as a batch of vectors. */
nz_dense nz_values_of(const nz_context *ctx, const nz_sparse_view *view);

/* The scalar rows of a pattern in one device's memory, as the solver uses them. */
typedef struct nz_structure {
    nz_csr csr;
    nz_entry_map map; /* map.cells counts those of `csr`; only the context's device has the rest */

    /* Made on demand. Entry p of the transpose, in its column i, is entry offset[p] of row i. A
     * symmetric pattern shares its arrays with its transpose. */
    nz_csr transposed;
    const int32_t *offset;
} nz_structure;

/* Whether the pattern equals its transpose, which must have been made. */
static inline bool nz_is_symmetric_structure(const nz_structure *structure)
{
    return structure->transposed.start == structure->csr.start;
}

/* The arrays in host memory or on the context's GPU, complete on return. Safe from any thread. */
nz_status nz_pattern_structure(nz_context *ctx, nz_pattern *pattern, nz_device device,
                               bool with_transpose, nz_structure *out);

/* A square pattern with the cells of its transpose or of the diagonal added, as zeros. It takes the
 * same entries. If nothing is missing, the result is a new reference to `pattern`. */
nz_status nz_pattern_complete(nz_context *ctx, nz_pattern *pattern, bool transpose, bool diagonal,
                              nz_pattern **out);
