/* Makes a pattern from the caller's index arrays, trusting none of them. */
#include "matrix/pattern.h"

#include "core/parallel.h"
#include "core/scalar.h"
#include "matrix/compress.h"

#include <inttypes.h>

#define MAX_DIMENSION ((int64_t)INT32_MAX - 1)

/* Rows and columns cost memory even when empty, so a few entries may not claim any number. */
enum { FREE_DIMENSION = 1 << 24, DIMENSION_PER_ENTRY = 64 };

static nz_status check_choices(nz_context *ctx, const nz_indices *in)
{
    if ((unsigned)in->format > NZ_COO || (unsigned)in->index_type > NZ_INT64 ||
        (unsigned)in->symmetry > NZ_HERMITIAN || (unsigned)in->triangle > NZ_UPPER)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "nz_indices: the format, index type, symmetry or triangle is unknown");
    if (in->base != 0 && in->base != 1)
        return nz_fail(ctx, NZ_ERR_INVALID, "the index base is %d, not 0 or 1", in->base);
    if (in->device != NZ_CPU && in->device != ctx->device)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "the indices lie neither in host memory nor on the context's device");
    if (in->symmetry == NZ_GENERAL && in->triangle != NZ_BOTH)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "one triangle is stored, so the symmetry cannot be NZ_GENERAL");
    return nz_check_reserved(ctx, in->reserved, "nz_indices");
}

static nz_status check_sizes(nz_context *ctx, const nz_indices *in)
{
    if (in->rows < 0 || in->cols < 0 || in->entries < 0)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "a matrix cannot be %" PRId64 " by %" PRId64 " with %" PRId64 " entries",
                       in->rows, in->cols, in->entries);
    if (in->rows > MAX_DIMENSION || in->cols > MAX_DIMENSION || in->entries >> 56)
        return nz_fail(ctx, NZ_ERR_LIMIT,
                       "a matrix has at most 2^31 - 2 rows and columns, and 2^56 entries");
    int64_t claimed = NZ_MAX(in->rows, in->cols);
    bool backed = in->format != NZ_COO && claimed == nz_line_count(in);
    if (!backed && (claimed - FREE_DIMENSION) / DIMENSION_PER_ENTRY > in->entries)
        return nz_fail(ctx, NZ_ERR_LIMIT,
                       "%" PRId64 " by %" PRId64 " is too large for %" PRId64
                       " entries: the limit is 2^24 rows and columns, plus %d for each entry",
                       in->rows, in->cols, in->entries, DIMENSION_PER_ENTRY);
    if (in->symmetry != NZ_GENERAL && in->rows != in->cols)
        return nz_fail(ctx, NZ_ERR_SHAPE, "a symmetric matrix cannot be %" PRId64 " by %" PRId64,
                       in->rows, in->cols);
    return NZ_OK;
}

/* Checks the address of an index array, and replaces it by a host copy if it lies on the GPU. */
static nz_status fetch_array(nz_context *ctx, const nz_indices *in, int64_t count, const char *name,
                             nz_pool *scratch, const void **array)
{
    size_t size = in->index_type == NZ_INT64 ? sizeof(int64_t) : sizeof(int32_t);
    if (count == 0)
        return NZ_OK;
    if (!*array || (uintptr_t)*array % size)
        return nz_fail(ctx, NZ_ERR_INVALID, "nz_indices: `%s` is NULL or misaligned", name);
    if (in->device == NZ_CPU)
        return NZ_OK;
    if (!ctx->backend->reaches(ctx, *array))
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "nz_indices: `%s` is said to lie on the GPU, which cannot reach it", name);
    void *copy = nz_take(ctx, scratch, count, size);
    if (!copy)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(ctx->backend->download(ctx, copy, *array, (size_t)count * size));
    *array = copy;
    return NZ_OK;
}

static nz_status check_offsets(nz_context *ctx, const nz_lines *lines)
{
    const nz_indices *in = &lines->indices;
    int64_t count = nz_line_count(in), previous = 0;
    if (in->format == NZ_COO)
        return NZ_OK;
    if (nz_line_start(lines, 0) != 0)
        return nz_fail(ctx, NZ_ERR_INVALID, "the first offset is not the base, %d", in->base);
    for (int64_t line = 1; line <= count; line++) {
        int64_t start = nz_line_start(lines, line);
        if (start < previous || start > in->entries)
            return nz_fail(ctx, NZ_ERR_INVALID, "offset %" PRId64 " %s", line,
                           start < previous ? "is less than the one before it"
                                            : "points past the last entry");
        previous = start;
    }
    if (previous != in->entries)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "the offsets cover %" PRId64 " entries, but there are %" PRId64, previous,
                       in->entries);
    return NZ_OK;
}

static inline bool out_of_range(const nz_indices *in, int64_t row, int64_t col)
{
    return (uint64_t)row >= (uint64_t)in->rows || (uint64_t)col >= (uint64_t)in->cols;
}

static inline bool is_faulty(const nz_indices *in, int64_t row, int64_t col)
{
    return out_of_range(in, row, col) ||
           (!in->ignore_other_triangle && nz_in_other_triangle(in, row, col));
}

typedef struct {
    const nz_lines *lines;
    int64_t faulty_line; /* the first; the number of lines if there is none */
    atomic_bool unsorted;
} inspection;

static void inspect_lines(void *job, int64_t begin, int64_t end)
{
    inspection *found = job;
    const nz_lines lines = *found->lines;
    const nz_indices *in = &lines.indices;
    bool unsorted = false;
    for (int64_t line = begin; line < end; line++) {
        int64_t past = nz_line_start(&lines, line + 1), previous = -1;
        for (int64_t k = nz_line_start(&lines, line); k < past; k++) {
            int64_t col = nz_entry_col(in, line, k);
            if (is_faulty(in, nz_entry_row(in, line, k), col)) {
                nz_atomic_min(&found->faulty_line, line);
                return;
            }
            unsorted |= col <= previous;
            previous = col;
        }
    }
    if (unsorted)
        found->unsorted = true;
}

static nz_status report_fault(nz_context *ctx, const nz_lines *lines, int64_t line)
{
    const nz_indices *in = &lines->indices;
    int64_t k = nz_line_start(lines, line);
    while (!is_faulty(in, nz_entry_row(in, line, k), nz_entry_col(in, line, k)))
        k++;
    int64_t row = nz_entry_row(in, line, k), col = nz_entry_col(in, line, k);
    const char *region = out_of_range(in, row, col) ? ""
                         : in->triangle == NZ_LOWER ? "lower triangle of the "
                                                    : "upper triangle of the ";
    return nz_fail(ctx, NZ_ERR_INVALID,
                   "entry %" PRId64 ", at (%" PRId64 ", %" PRId64 "), lies outside the %s%" PRId64
                   " by %" PRId64 " matrix (base %d)",
                   k, nz_read_index(&row, true, 0, -in->base),
                   nz_read_index(&col, true, 0, -in->base), region, in->rows, in->cols, in->base);
}

typedef struct {
    const nz_lines *lines;
    int64_t *start;
    int32_t *col;
} conversion;

static void convert_rows(void *job, int64_t begin, int64_t end)
{
    const conversion *to = job;
    const nz_lines lines = *to->lines;
    for (int64_t i = begin; i < end; i++)
        to->start[i] = nz_line_start(&lines, i);
    int64_t past = nz_line_start(&lines, end);
    for (int64_t k = nz_line_start(&lines, begin); k < past; k++)
        to->col[k] = (int32_t)nz_entry_col(&lines.indices, 0, k);
}

/* Sorted CSR of a whole matrix is canonical but for its index type and base. */
static nz_status convert_sorted(nz_context *ctx, const nz_lines *lines, nz_pattern *pattern)
{
    const nz_indices *in = &lines->indices;
    conversion to = {lines, nz_take(ctx, &pattern->pool, in->rows + 1, sizeof(int64_t)),
                     nz_take(ctx, &pattern->pool, in->entries, sizeof(int32_t))};
    if (pattern->pool.failed)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, in->rows, in->rows + in->entries, convert_rows, &to);
    to.start[in->rows] = in->entries;
    pattern->host.csr = (nz_csr){(int32_t)in->rows, (int32_t)in->cols, to.start, to.col};
    pattern->host.map = (nz_entry_map){.cells = in->entries};
    return NZ_OK;
}

static nz_status build(nz_context *ctx, const nz_lines *lines, nz_pattern *pattern)
{
    const nz_indices *in = &lines->indices;
    int64_t line_count = nz_line_count(in);
    inspection found = {.lines = lines, .faulty_line = line_count};
    RETURN_IF_FAILED(check_offsets(ctx, lines));
    nz_parallel_for(ctx, line_count, line_count + in->entries, inspect_lines, &found);
    if (found.faulty_line < line_count)
        return report_fault(ctx, lines, found.faulty_line);
    pattern->entries = in->entries;
    pattern->symmetry = in->symmetry;
    pattern->mirrored = in->triangle != NZ_BOTH;
    if (in->format == NZ_CSR && !found.unsorted && !pattern->mirrored)
        return convert_sorted(ctx, lines, pattern);
    return nz_compress(ctx, lines, &pattern->pool, &pattern->pool, &pattern->host.csr,
                       &pattern->host.map);
}

nz_status nz_pattern_create(nz_context *ctx, const nz_indices *indices, nz_pattern **out)
{
    NZ_ENTER(ctx, indices && out);
    RETURN_IF_FAILED(check_choices(ctx, indices));
    RETURN_IF_FAILED(check_sizes(ctx, indices));
    nz_status status;
    nz_pool scratch = {0};
    nz_lines lines = {*indices, false};
    nz_pattern *pattern = nz_pattern_allocate(ctx);
    TRY(pattern ? NZ_OK : nz_out_of_memory(ctx));
    TRY(fetch_array(ctx, indices, indices->format == NZ_CSR ? indices->rows + 1 : indices->entries,
                    "row", &scratch, &lines.indices.row));
    TRY(fetch_array(ctx, indices, indices->format == NZ_CSC ? indices->cols + 1 : indices->entries,
                    "col", &scratch, &lines.indices.col));
    TRY(build(ctx, &lines, pattern));
    *out = pattern;
    pattern = NULL;
done:
    nz_pattern_destroy(pattern);
    nz_pool_free(&scratch);
    return status;
}

nz_pattern *nz_pattern_allocate(const nz_context *ctx)
{
    nz_pool pool = {0};
    nz_pattern *pattern = nz_take(ctx, &pool, 1, sizeof *pattern);
    if (pattern)
        *pattern = (nz_pattern){.pool = pool, .references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return pattern;
}

nz_pattern *nz_pattern_retain(nz_pattern *pattern)
{
    pattern->references++;
    return pattern;
}

void nz_pattern_destroy(nz_pattern *pattern)
{
    if (!pattern || atomic_fetch_sub(&pattern->references, 1) > 1)
        return;
    pthread_mutex_destroy(&pattern->lock);
    nz_pool_free(&pattern->pool);
}

nz_pattern_info nz_pattern_describe(const nz_pattern *pattern)
{
    if (!pattern)
        return (nz_pattern_info){0};
    return (nz_pattern_info){.rows = pattern->host.csr.rows,
                             .cols = pattern->host.csr.cols,
                             .entries = pattern->entries,
                             .nnz = pattern->host.map.cells,
                             .symmetry = pattern->symmetry};
}

bool nz_pattern_equal(const nz_pattern *a, const nz_pattern *b)
{
    const nz_csr *x = &a->host.csr, *y = &b->host.csr;
    return a == b || (x->rows == y->rows && x->cols == y->cols &&
                      !memcmp(x->start, y->start, ((size_t)x->rows + 1) * sizeof *x->start) &&
                      !memcmp(x->col, y->col, (size_t)a->host.map.cells * sizeof *x->col));
}

static bool same_array(const int64_t *a, const int64_t *b, int64_t count)
{
    return a && b ? !memcmp(a, b, (size_t)count * sizeof *a) : a == b;
}

bool nz_pattern_stored_alike(const nz_pattern *a, const nz_pattern *b)
{
    const nz_entry_map *x = &a->host.map, *y = &b->host.map;
    return a->entries == b->entries && a->symmetry == b->symmetry && a->mirrored == b->mirrored &&
           same_array(x->start, y->start, x->cells + 1) &&
           same_array(x->source, y->source, x->start ? x->start[x->cells] : x->cells);
}
