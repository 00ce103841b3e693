/* Turns the stored entries of a Matrix Market file into a sparse or a dense matrix. */
#include "core/memory.h"
#include "core/scalar.h"
#include "io/market.h"

#include <stdlib.h>

/* Rows, columns and the cells of a dense matrix cost memory even where the file has no entry. The
 * header is believed here, since nothing is spent on them before its entries have been counted. */
enum { FREE_DIMENSION = 1 << 24, FREE_CELLS = 1 << 28, SIZE_PER_ENTRY = 64 };

static nz_status check_proportion(nz_context *ctx, const nz_market *m, bool as_dense)
{
    int64_t earned = SIZE_PER_ENTRY * NZ_MIN(m->declared, INT64_MAX / 2 / SIZE_PER_ENTRY);
    if (m->options.trusted || (NZ_MAX(m->rows, m->cols) <= FREE_DIMENSION + earned &&
                               (!as_dense || m->rows * m->cols <= FREE_CELLS + earned)))
        return NZ_OK;
    return nz_text_fail(ctx, NZ_ERR_LIMIT, &m->in, m->size_line,
                        "%lld by %lld is past the limit of size for a file with %lld entries",
                        (long long)m->rows, (long long)m->cols, (long long)m->declared);
}

static nz_status index_array(nz_context *ctx, nz_market *m)
{
    RETURN_IF_FAILED(nz_market_reserve(ctx, m, m->count, true));
    int64_t k = 0;
    for (int32_t col = 0; k < m->count; col++) {
        int32_t top = m->symmetry == NZ_MARKET_GENERAL ? 0 : col + (m->symmetry == NZ_MARKET_SKEW);
        for (int32_t row = top; row < m->rows; row++, k++) {
            m->row[k] = row;
            m->col[k] = col;
        }
    }
    return NZ_OK;
}

/* Makes entry `to` the mirror image of entry `from`, which it may be. */
static void mirror(nz_market *m, int64_t from, int64_t to)
{
    int32_t row = m->row[from], col = m->col[from];
    m->row[to] = col;
    m->col[to] = row;
    for (int part = 0; part < m->parts; part++) {
        double value = m->value[m->parts * from + part];
        bool negate = m->symmetry == NZ_MARKET_SKEW || (m->symmetry == NZ_MARKET_HERMITIAN && part);
        m->value[m->parts * to + part] = negate ? -value : value;
    }
}

static int compare_keys(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* A symmetric file may list an entry in either triangle. One that lists it in both could mean their
 * sum, or the whole matrix under the wrong banner. */
static nz_status refuse_mirrored_pairs(nz_context *ctx, const nz_market *m)
{
    int64_t *key = nz_alloc(ctx, m->count, sizeof *key);
    if (!key)
        return nz_out_of_memory(ctx);
    for (int64_t k = 0; k < m->count; k++) {
        int64_t row = m->row[k], col = m->col[k];
        key[k] = 2 * (NZ_MAX(row, col) * m->cols + NZ_MIN(row, col)) + (row < col);
    }
    qsort(key, m->count, sizeof *key, compare_keys);
    int64_t k = 1;
    while (k < m->count && (key[k] ^ key[k - 1]) != 1)
        k++;
    long long cell = k < m->count ? key[k] / 2 : -1;
    nz_free(key);
    if (cell < 0)
        return NZ_OK;
    long long row = cell / m->cols + 1, col = cell % m->cols + 1;
    return nz_market_malformed(ctx, m, NZ_MAX(m->first_line_below, m->first_line_above),
                               "both triangles are listed, with (%lld, %lld) and (%lld, %lld), "
                               "but the banner's symmetry implies one from the other; list one "
                               "triangle, or write \"general\" in the banner",
                               row, col, col, row);
}

static nz_status fold_to_lower(nz_context *ctx, nz_market *m)
{
    if (!m->first_line_above)
        return NZ_OK;
    if (m->first_line_below)
        RETURN_IF_FAILED(refuse_mirrored_pairs(ctx, m));
    for (int64_t k = 0; k < m->count; k++)
        if (m->row[k] < m->col[k])
            mirror(m, k, k);
    return NZ_OK;
}

static nz_status expand_to_general(nz_context *ctx, nz_market *m)
{
    if (m->symmetry == NZ_MARKET_GENERAL)
        return NZ_OK;
    RETURN_IF_FAILED(nz_market_reserve(ctx, m, 2 * m->count, true));
    for (int64_t k = 0, stored = m->count; k < stored; k++)
        if (m->row[k] != m->col[k])
            mirror(m, k, m->count++);
    m->symmetry = NZ_MARKET_GENERAL;
    return NZ_OK;
}

/* Leaves the stored entries, those of a file with symmetry all in the lower triangle. */
static nz_status load(nz_context *ctx, const char *path, const nz_read_options *options,
                      bool as_dense, nz_market *m)
{
    if (options)
        m->options = *options;
    RETURN_IF_FAILED(nz_check_reserved(ctx, m->options.reserved, "nz_read_options"));
    RETURN_IF_FAILED(nz_text_open(ctx, path, &m->in));
    RETURN_IF_FAILED(nz_market_read_header(ctx, m));
    RETURN_IF_FAILED(check_proportion(ctx, m, as_dense));
    RETURN_IF_FAILED(nz_market_read_entries(ctx, m));
    if (!m->is_array)
        return fold_to_lower(ctx, m);
    return as_dense && m->symmetry == NZ_MARKET_GENERAL ? NZ_OK : index_array(ctx, m);
}

static void unload(nz_market *m)
{
    nz_text_close(&m->in);
    nz_free(m->row);
    nz_free(m->col);
    nz_free(m->value);
}

/* Copies column-major doubles into a new matrix of the precision that was asked for. */
static nz_status convert(nz_context *ctx, const nz_market *m, int64_t rows, int64_t cols,
                         const double *values, nz_dense *out)
{
    nz_type held = nz_make_type(m->parts == 2, false);
    nz_type wanted = nz_make_type(m->parts == 2, m->options.single_precision);
    RETURN_IF_FAILED(nz_dense_create(ctx, NZ_CPU, wanted, rows, cols, out));
    return nz_dense_copy(ctx, nz_column_major(NZ_CPU, held, rows, cols, values), *out);
}

nz_status nz_read_sparse(nz_context *ctx, const nz_read_options *options, const char *path,
                         nz_sparse **out)
{
    NZ_ENTER(ctx, path && out);
    nz_status status;
    nz_market m = {0};
    nz_dense values = {0};

    TRY(load(ctx, path, options, false, &m));
    if (m.symmetry == NZ_MARKET_SKEW)
        TRY(expand_to_general(ctx, &m));
    nz_indices indices = {.format = NZ_COO,
                          .rows = m.rows,
                          .cols = m.cols,
                          .entries = m.count,
                          .row = m.row,
                          .col = m.col};
    if (m.symmetry != NZ_MARKET_GENERAL) {
        indices.symmetry = m.symmetry == NZ_MARKET_HERMITIAN ? NZ_HERMITIAN : NZ_SYMMETRIC;
        indices.triangle = NZ_LOWER;
    }
    if (m.options.single_precision)
        TRY(convert(ctx, &m, m.count, 1, m.value, &values));
    else
        values = nz_vector(NZ_CPU, nz_make_type(m.parts == 2, false), m.count, m.value);
    TRY(nz_sparse_create(ctx, &indices, values, out));
done:
    nz_dense_destroy(&values);
    unload(&m);
    return status;
}

/* Replaces the list of entries by all cells, column after column. */
static nz_status scatter(nz_context *ctx, nz_market *m)
{
    RETURN_IF_FAILED(expand_to_general(ctx, m));
    double *cells = nz_alloc_zero(ctx, m->rows * m->cols, m->parts * sizeof *cells);
    if (!cells)
        return nz_out_of_memory(ctx);
    for (int64_t k = 0; k < m->count; k++) {
        double *cell = cells + m->parts * (m->row[k] + m->col[k] * m->rows);
        for (int part = 0; part < m->parts; part++) {
            double value = m->value[m->parts * k + part];
            cell[part] = cell[part] == 0 ? value : cell[part] + value; /* keeps a negative zero */
        }
    }
    nz_free(m->value);
    m->value = cells;
    return NZ_OK;
}

nz_status nz_read_dense(nz_context *ctx, const nz_read_options *options, const char *path,
                        nz_dense *out)
{
    NZ_ENTER(ctx, path && out);
    nz_status status;
    nz_market m = {0};
    nz_dense dense = {0};

    TRY(load(ctx, path, options, true, &m));
    if (m.row)
        TRY(scatter(ctx, &m));
    TRY(convert(ctx, &m, m.rows, m.cols, m.value, &dense));
    *out = dense;
    dense = (nz_dense){0};
done:
    nz_dense_destroy(&dense);
    unload(&m);
    return status;
}
