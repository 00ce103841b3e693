#include "indices.h"

nz_format take_format(call *c)
{
    static const char *const names[] = {"csr", "csc", "coo", "bsr", "bsc", NULL};
    return (nz_format)take_choice(c, "format", names);
}

nz_blocks take_blocks(call *c)
{
    int64_t rows = take_integer(c), cols = take_integer(c);
    if (rows < 1 || cols < 1 || rows > INT32_MAX || cols > INT32_MAX)
        refuse(c, PyExc_ValueError, "a block cannot be %lld by %lld", (long long)rows,
               (long long)cols);
    return c->failed ? (nz_blocks){1, 1, false} : (nz_blocks){(int32_t)rows, (int32_t)cols, false};
}

int64_t check_lengths(call *c, const nz_indices *shape, list row, list col)
{
    bool by_columns = shape->format == NZ_CSC || shape->format == NZ_BSC;
    list major = by_columns ? col : row, minor = by_columns ? row : col;
    int64_t lines =
        by_columns ? shape->cols / shape->blocks.cols : shape->rows / shape->blocks.rows;
    double offsets = ((double)lines + 1) * (double)Py_MAX(shape->batch, 1);
    if (row.index_type != col.index_type || row.device != col.device)
        refuse(c, PyExc_TypeError, "the two index arrays differ in type or device");
    if (shape->format == NZ_COO && row.count != col.count)
        refuse(c, PyExc_ValueError, "there are %lld row indices, but %lld column indices",
               (long long)row.count, (long long)col.count);
    if (shape->format != NZ_COO && (double)major.count != offsets)
        refuse(c, PyExc_ValueError, "there are %lld offsets, where the shape needs %.0f",
               (long long)major.count, offsets);
    return minor.count;
}

static void take_declarations(call *c, nz_indices *indices)
{
    static const char *const symmetries[] = {"general", "symmetric", "hermitian", NULL};
    static const char *const triangles[] = {"both", "lower", "upper", NULL};
    indices->batch = take_integer(c);
    if (!take_none(c))
        indices->batch_start = take_host_list(c, INT64S, Py_MAX(indices->batch, 1) + 1);
    indices->symmetry = (nz_symmetry)take_choice(c, "symmetry", symmetries);
    indices->triangle = (nz_triangle)take_choice(c, "triangle", triangles);
    indices->ignore_other_triangle = take_flag(c);
}

nz_indices take_indices(call *c, bool declared)
{
    nz_indices indices = {.format = take_format(c)};
    indices.rows = take_integer(c);
    indices.cols = take_integer(c);
    list row = take_list(c, INDICES), col = take_list(c, INDICES);
    indices.blocks = take_blocks(c);
    if (declared)
        take_declarations(c, &indices);
    indices.entries = check_lengths(c, &indices, row, col);
    indices.row = row.data;
    indices.col = col.data;
    indices.index_type = row.index_type;
    indices.device = row.device;
    return indices;
}
