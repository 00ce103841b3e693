/* Checks of the dense operands and coefficients of public functions. */
#include "core/backend.h"
#include "core/scalar.h"
#include "matrix/dense.h"

#include <inttypes.h>
#include <stdlib.h>

/* Whether `count` steps of `stride` scalars stay far inside the address space. */
static bool addressable(int64_t count, int64_t stride)
{
    const int64_t limit = (int64_t)1 << 56;
    int64_t span;
    return count < limit && !__builtin_mul_overflow(count - 1, stride, &span) && span < limit &&
           span > -limit;
}

static bool fits_in_memory(const nz_dense *view)
{
    int64_t members = nz_members(*view);
    return addressable(view->rows, view->row_stride) && addressable(view->cols, view->col_stride) &&
           addressable(members, view->batch_stride) && addressable(view->rows + 1, view->cols) &&
           addressable(members + 1, view->rows * view->cols);
}

nz_status nz_check_description(nz_context *ctx, nz_dense view, unsigned use, const char *name)
{
    if ((unsigned)view.type >= NZ_STORED_TYPE_COUNT)
        return nz_fail(ctx, NZ_ERR_TYPE, "%s: %d is not a scalar type", name, (int)view.type);
    if (nz_is_half(view.type) && !(use & NZ_HALF))
        return nz_fail(ctx, NZ_ERR_TYPE,
                       "%s is %s, which serves only for storage, sparse products and sums: copy it "
                       "to float32",
                       name, nz_type_name(view.type));
    if (view.device != NZ_CPU && view.device != ctx->device)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "%s lies neither in host memory nor on the context's device", name);
    if (view.rows < 0 || view.cols < 0 || view.batch < 0)
        return nz_fail(ctx, NZ_ERR_SHAPE, "%s has a negative size, or is a part out of range",
                       name);
    if (view.batch > 1 && !(use & NZ_BATCHED))
        return nz_fail(ctx, NZ_ERR_SHAPE, "%s is a batch of %" PRId64 ", where one is needed", name,
                       view.batch);
    if (view.rows > 0 && view.cols > 0 && !fits_in_memory(&view))
        return nz_fail(ctx, NZ_ERR_LIMIT, "%s: its shape and strides pass the address space", name);
    return NZ_OK;
}

/* Two entries coincide if i steps one way equal j the other, for some i < rows and j < cols. */
static bool steps_meet(int64_t rows, int64_t down, int64_t cols, int64_t across)
{
    if ((rows > 1 && down == 0) || (cols > 1 && across == 0))
        return true;
    if (rows == 1 || cols == 1 || across >= rows * down || down >= cols * across)
        return false;
    int64_t divisor = down;
    for (int64_t other = across; other;) {
        int64_t remainder = divisor % other;
        divisor = other;
        other = remainder;
    }
    return across / divisor < rows && down / divisor < cols;
}

/* One of the three directions must step over all that the other two span. */
static bool may_overlap_itself(const nz_dense *view)
{
    int64_t count[3] = {nz_members(*view), view->rows, view->cols};
    int64_t step[3] = {view->batch_stride, view->row_stride, view->col_stride};
    for (int k = 0; k < 3; k++)
        step[k] = count[k] > 1 ? llabs(step[k]) : 0;
    for (int k = 0; k < 3; k++) {
        int a = (k + 1) % 3, b = (k + 2) % 3;
        if (count[k] == 1 || step[k] > (count[a] - 1) * step[a] + (count[b] - 1) * step[b])
            return steps_meet(count[a], step[a], count[b], step[b]);
    }
    return true;
}

/* A GPU loads a complex number in one piece. */
static size_t alignment_of(const nz_dense *view)
{
    return nz_type_size(view->type) >> (nz_is_complex(view->type) && view->device == NZ_CPU);
}

nz_status nz_check_view(nz_context *ctx, nz_dense view, unsigned use, const char *name)
{
    RETURN_IF_FAILED(nz_check_description(ctx, view, use, name));
    if (view.rows == 0 || view.cols == 0)
        return NZ_OK;
    if (!view.data)
        return nz_fail(ctx, NZ_ERR_INVALID, "%s: `data` is NULL", name);
    if ((uintptr_t)view.data & (alignment_of(&view) - 1))
        return nz_fail(ctx, NZ_ERR_INVALID, "%s is not aligned for %s", name,
                       nz_type_name(view.type));
    if (view.device != NZ_CPU && !ctx->backend->reaches(ctx, view.data))
        return nz_fail(ctx, NZ_ERR_INVALID, "%s is said to lie on the GPU, which cannot reach it",
                       name);
    if (use & NZ_WRITTEN && view.read_only)
        return nz_fail(ctx, NZ_ERR_INVALID, "%s is read-only", name);
    if (use & NZ_WRITTEN && may_overlap_itself(&view))
        return nz_fail(ctx, NZ_ERR_INVALID, "%s: its strides make two entries share an address",
                       name);
    return NZ_OK;
}

nz_status nz_check_input(nz_context *ctx, nz_dense view, const char *name)
{
    return nz_check_view(ctx, view, 0, name);
}

nz_status nz_check_output(nz_context *ctx, nz_dense view, const char *name)
{
    return nz_check_view(ctx, view, NZ_WRITTEN, name);
}

nz_status nz_check_shape(nz_context *ctx, nz_dense view, int64_t rows, int64_t cols,
                         const char *name)
{
    if (view.rows != rows || view.cols != cols)
        return nz_fail(ctx, NZ_ERR_SHAPE,
                       "%s is %" PRId64 " by %" PRId64 ", not %" PRId64 " by %" PRId64, name,
                       view.rows, view.cols, rows, cols);
    return NZ_OK;
}

nz_status nz_check_type(nz_context *ctx, nz_dense view, nz_type type, const char *name)
{
    if (view.type != type)
        return nz_fail(ctx, NZ_ERR_TYPE, "%s is %s, where %s is needed", name,
                       nz_type_name(view.type), nz_type_name(type));
    return NZ_OK;
}

nz_status nz_check_vector(nz_context *ctx, nz_dense view, int64_t rows, const char *name)
{
    RETURN_IF_FAILED(nz_check_input(ctx, view, name));
    return nz_check_shape(ctx, view, rows, 1, name);
}

nz_status nz_check_scalar(nz_context *ctx, nz_scalar scalar, nz_type type, const char *name)
{
    if (scalar.im != 0 && !nz_is_complex(type))
        return nz_fail(ctx, NZ_ERR_TYPE, "%s is complex, but the data are %s", name,
                       nz_type_name(type));
    return NZ_OK;
}

nz_status nz_check_op(nz_context *ctx, nz_op op)
{
    if ((unsigned)op > NZ_OP_ADJOINT)
        return nz_fail(ctx, NZ_ERR_INVALID, "%d is not an nz_op", (int)op);
    return NZ_OK;
}

nz_status nz_check_batch(nz_context *ctx, int64_t members, int64_t wanted, const char *name)
{
    if (members > 1 && wanted <= 1)
        return nz_fail(ctx, NZ_ERR_SHAPE, "%s is a batch of %" PRId64 ", not one matrix", name,
                       members);
    if (members > 1 && members != wanted)
        return nz_fail(ctx, NZ_ERR_SHAPE, "%s is a batch of %" PRId64 ", not of 1 or %" PRId64,
                       name, members, wanted);
    return NZ_OK;
}
