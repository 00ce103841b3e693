/* Dense views, and views of their parts. */
#include "core/scalar.h"
#include "matrix/dense.h"

#include <stdlib.h>

nz_dense nz_column_major(nz_device device, nz_type type, int64_t rows, int64_t cols,
                         const void *data)
{
    return (nz_dense){(void *)data, type, device, rows, cols, 1, rows, NULL, 1, 0, false};
}

nz_dense nz_row_major(nz_device device, nz_type type, int64_t rows, int64_t cols, const void *data)
{
    return (nz_dense){(void *)data, type, device, rows, cols, cols, 1, NULL, 1, 0, false};
}

nz_dense nz_vector(nz_device device, nz_type type, int64_t rows, const void *data)
{
    return nz_column_major(device, type, rows, 1, data);
}

/* What a part out of range gives; every function refuses it. */
static nz_dense no_such_part(nz_dense view)
{
    return nz_column_major(view.device, view.type, -1, -1, NULL);
}

static bool is_range(int64_t first, int64_t count, int64_t whole)
{
    return first >= 0 && count >= 0 && whole >= 0 && count <= whole - first;
}

/* The strides have not been checked, so this wraps. */
static nz_dense advanced(nz_dense view, int64_t steps, int64_t stride)
{
    uint64_t bytes = (uint64_t)steps * (uint64_t)stride * nz_type_size(view.type);
    if (view.data && view.rows > 0 && view.cols > 0)
        view.data = (char *)view.data + (ptrdiff_t)bytes;
    view.owner = NULL;
    return view;
}

nz_dense nz_row_range(nz_dense view, int64_t first, int64_t count)
{
    if (!is_range(first, count, view.rows))
        return no_such_part(view);
    view.rows = count;
    return advanced(view, first, view.row_stride);
}

nz_dense nz_column_range(nz_dense view, int64_t first, int64_t count)
{
    if (!is_range(first, count, view.cols))
        return no_such_part(view);
    view.cols = count;
    return advanced(view, first, view.col_stride);
}

nz_dense nz_column(nz_dense view, int64_t col)
{
    return nz_column_range(view, col, 1);
}

nz_dense nz_submatrix(nz_dense view, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    return nz_column_range(nz_row_range(view, row, rows), col, cols);
}

nz_dense nz_diagonal_of(nz_dense view)
{
    view.rows = NZ_MIN(view.rows, view.cols);
    view.cols = 1;
    view.row_stride = (int64_t)((uint64_t)view.row_stride + (uint64_t)view.col_stride);
    view.owner = NULL;
    return view;
}

nz_dense nz_transposed(nz_dense view)
{
    return nz_turned(view);
}

nz_dense nz_broadcast(nz_dense view, int64_t rows, int64_t cols)
{
    if ((view.rows != rows && view.rows != 1) || (view.cols != cols && view.cols != 1))
        return no_such_part(view);
    view.row_stride = view.rows == rows ? view.row_stride : 0;
    view.col_stride = view.cols == cols ? view.col_stride : 0;
    view.rows = rows;
    view.cols = cols;
    view.owner = NULL;
    return view;
}

nz_dense nz_batch(nz_dense first, int64_t count, int64_t stride)
{
    if (count < 1 || first.batch > 1)
        return no_such_part(first);
    first.batch = count;
    first.batch_stride = stride;
    return nz_plain_view(first);
}

nz_dense nz_member(nz_dense batch, int64_t member)
{
    if (!is_range(member, 1, nz_members(batch)))
        return no_such_part(batch);
    batch.batch = 1;
    return nz_plain_view(advanced(batch, member, batch.batch_stride));
}

bool nz_is_packed(nz_dense view)
{
    return (view.rows <= 1 || view.row_stride == 1) &&
           (view.cols <= 1 || view.col_stride == view.rows) &&
           (view.batch <= 1 || view.batch_stride == view.rows * view.cols);
}

bool nz_runs_across(nz_dense view)
{
    return view.cols > 1 &&
           (view.rows == 1 || (view.rows > 1 && llabs(view.col_stride) < llabs(view.row_stride)));
}

nz_dense nz_packed_like(nz_dense model, nz_device device, void *data)
{
    nz_dense first = (nz_runs_across(model) ? nz_row_major : nz_column_major)(
        device, model.type, model.rows, model.cols, data);
    return nz_batch(first, nz_members(model), model.rows * model.cols);
}

/* Joins the columns into one, and then makes the members columns, if every view allows it. */
static bool join_columns(nz_dense *const *views, int count)
{
    int64_t rows = views[0]->rows, cols = views[0]->cols, batch = views[0]->batch;
    for (int k = 0; k < count; k++)
        if (views[k]->data && rows > 1 && cols > 1 &&
            views[k]->col_stride != rows * views[k]->row_stride)
            return false;
    for (int k = 0; k < count; k++) {
        nz_dense *view = views[k];
        view->row_stride = rows > 1 ? view->row_stride : view->col_stride;
        view->col_stride = view->batch_stride;
        view->rows = rows * cols;
        view->cols = batch;
        view->batch = 1;
        view->batch_stride = 0;
    }
    return batch > 1;
}

void nz_line_up(nz_dense *const *views, int count)
{
    do {
        bool across = nz_runs_across(*views[0]);
        for (int k = 0; across && k < count; k++)
            *views[k] = nz_transposed(*views[k]);
    } while (join_columns(views, count));
}

typedef struct {
    intptr_t first, past;
} extent;

static extent extent_of(const nz_dense *view)
{
    int64_t size = (int64_t)nz_type_size(view->type);
    int64_t down = (view->rows - 1) * view->row_stride,
            across = (view->cols - 1) * view->col_stride;
    int64_t along = (nz_members(*view) - 1) * view->batch_stride;
    int64_t before = NZ_MIN(down, 0) + NZ_MIN(across, 0) + NZ_MIN(along, 0);
    return (extent){(intptr_t)view->data + before * size,
                    (intptr_t)view->data + (down + across + along - before + 1) * size};
}

bool nz_may_overlap(nz_dense a, nz_dense b)
{
    if (a.device != b.device || !a.rows || !a.cols || !b.rows || !b.cols)
        return false;
    extent of_a = extent_of(&a), of_b = extent_of(&b);
    return of_a.first < of_b.past && of_b.first < of_a.past;
}

bool nz_same_view(nz_dense a, nz_dense b)
{
    return a.data == b.data && a.type == b.type && a.device == b.device && a.rows == b.rows &&
           a.cols == b.cols && nz_members(a) == nz_members(b) &&
           (a.rows <= 1 || a.row_stride == b.row_stride) &&
           (a.cols <= 1 || a.col_stride == b.col_stride) &&
           (a.batch <= 1 || a.batch_stride == b.batch_stride);
}
