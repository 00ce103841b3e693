/* Writes Matrix Market files. */
#include "core/memory.h"
#include "core/scalar.h"
#include "io/decimal.h"
#include "io/text_output.h"

#include <nonzero/io.h>
#include <stdio.h>
#include <string.h>

enum { BUFFER_BYTES = 256 << 10, LINE_ROOM = 4 * NZ_NUMBER_ROOM };

typedef struct writer {
    nz_text_output out;
    char *buffer, *next;
    nz_dense values; /* without gaps, in host memory */
} writer;

/* The 16-bit types are written as float32, which holds them exactly. */
static nz_status widen(nz_context *ctx, nz_dense *values)
{
    if (!nz_is_half(values->type))
        return NZ_OK;
    nz_dense narrow = *values;
    RETURN_IF_FAILED(nz_dense_create(ctx, NZ_CPU, NZ_FLOAT32, narrow.rows, narrow.cols, values));
    nz_status status = nz_dense_copy(ctx, narrow, *values);
    nz_dense_destroy(&narrow);
    return status;
}

/* The real (0) or imaginary (1) part of the k-th value. */
static double part_of(const nz_dense *values, int64_t k, int part)
{
    int64_t i = nz_is_complex(values->type) ? 2 * k + part : k;
    return nz_is_single(values->type) ? ((float *)values->data)[i] : ((double *)values->data)[i];
}

/* Opens the file and writes its banner. End with `finish`, after a failure too. */
static nz_status begin(nz_context *ctx, writer *w, const char *path, const char *format,
                       const char *symmetry)
{
    RETURN_IF_FAILED(nz_output_open(ctx, path, &w->out));
    w->next = w->buffer = nz_alloc(ctx, BUFFER_BYTES + LINE_ROOM, 1);
    if (!w->buffer)
        return nz_out_of_memory(ctx);
    w->next += snprintf(w->next, BUFFER_BYTES, "%%%%MatrixMarket matrix %s %s %s\n", format,
                        nz_is_complex(w->values.type) ? "complex" : "real", symmetry);
    return NZ_OK;
}

static nz_status flush(nz_context *ctx, writer *w)
{
    size_t bytes = w->next - w->buffer;
    w->next = w->buffer;
    return nz_output_write(ctx, &w->out, w->buffer, bytes);
}

static nz_status finish(nz_context *ctx, writer *w, nz_status status)
{
    if (status == NZ_OK)
        status = flush(ctx, w);
    if (w->out.path)
        status = nz_output_close(ctx, &w->out, status);
    nz_free(w->buffer);
    nz_dense_destroy(&w->values);
    return status;
}

static void put_count(writer *w, int64_t count, char separator)
{
    w->next = nz_format_count(w->next, count);
    *w->next++ = separator;
}

/* Ends a line with the k-th value. */
static nz_status put_value(nz_context *ctx, writer *w, int64_t k)
{
    bool single = nz_is_single(w->values.type);
    int parts = nz_is_complex(w->values.type) ? 2 : 1;
    for (int part = 0; part < parts; part++) {
        w->next = nz_format_real(w->next, part_of(&w->values, k, part), single);
        *w->next++ = ' ';
    }
    w->next[-1] = '\n';
    if (w->next - w->buffer < BUFFER_BYTES)
        return NZ_OK;
    RETURN_IF_FAILED(flush(ctx, w));
    return nz_progress(ctx, "writing", (double)k / (double)(w->values.rows * w->values.cols));
}

nz_status nz_write_dense(nz_context *ctx, const char *path, nz_dense a)
{
    NZ_ENTER(ctx, path);
    nz_status status;
    writer w = {0};

    TRY(nz_dense_create(ctx, NZ_CPU, a.type, a.rows, a.cols, &w.values));
    TRY(nz_dense_copy(ctx, a, w.values));
    TRY(widen(ctx, &w.values));
    TRY(begin(ctx, &w, path, "array", "general"));
    put_count(&w, a.rows, ' ');
    put_count(&w, a.cols, '\n');
    for (int64_t k = 0; k < a.rows * a.cols; k++)
        TRY(put_value(ctx, &w, k));
done:
    return finish(ctx, &w, status);
}

/* Where the written part of a row ends: a matrix with symmetry is written as its lower triangle. */
static int64_t row_end(nz_pattern_info info, const int64_t *start, const int64_t *col, int64_t row)
{
    int64_t end = start[row + 1];
    while (info.symmetry != NZ_GENERAL && end > start[row] && col[end - 1] > row)
        end--;
    return end;
}

static nz_status put_rows(nz_context *ctx, writer *w, nz_pattern_info info, const int64_t *start,
                          const int64_t *col)
{
    int64_t entries = 0;
    for (int64_t row = 0; row < info.rows; row++)
        entries += row_end(info, start, col, row) - start[row];
    put_count(w, info.rows, ' ');
    put_count(w, info.cols, ' ');
    put_count(w, entries, '\n');
    for (int64_t row = 0; row < info.rows; row++) {
        for (int64_t k = start[row], end = row_end(info, start, col, row); k < end; k++) {
            put_count(w, row + 1, ' ');
            put_count(w, col[k] + 1, ' ');
            RETURN_IF_FAILED(put_value(ctx, w, k));
        }
    }
    return NZ_OK;
}

static bool are_mirror_images(const nz_dense *values, int64_t k, int64_t image, bool hermitian)
{
    return part_of(values, k, 0) == part_of(values, image, 0) &&
           (!nz_is_complex(values->type) ||
            part_of(values, k, 1) == (hermitian ? -1 : 1) * part_of(values, image, 1));
}

/* Nothing has checked a declared symmetry, and one triangle would lose what departs from it. Row i
 * meets the images of its entries in order, so `next` follows them along each row. */
static bool has_declared_symmetry(nz_pattern_info info, const int64_t *start, const int64_t *col,
                                  const nz_dense *values, int64_t *next)
{
    memcpy(next, start, (size_t)info.rows * sizeof *next);
    for (int64_t i = 0; i < info.rows; i++) {
        for (int64_t k = start[i]; k < start[i + 1]; k++) {
            int64_t j = col[k], image = next[j]++;
            if (image == start[j + 1] || col[image] != i ||
                !are_mirror_images(values, k, image, info.symmetry == NZ_HERMITIAN))
                return false;
        }
    }
    return true;
}

static const char *symmetry_name(nz_symmetry symmetry, nz_type type)
{
    if (symmetry == NZ_GENERAL)
        return "general";
    return symmetry == NZ_HERMITIAN && nz_is_complex(type) ? "hermitian" : "symmetric";
}

nz_status nz_write_sparse(nz_context *ctx, const char *path, const nz_sparse *a)
{
    NZ_ENTER(ctx, path && a);
    nz_status status;
    writer w = {0};
    nz_pool pool = {0};
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    nz_type type = nz_sparse_values(a).type;

    int64_t *start = nz_take(ctx, &pool, info.rows + 1, sizeof *start);
    int64_t *col = nz_take(ctx, &pool, info.nnz, sizeof *col);
    int64_t *next = nz_take(ctx, &pool, info.symmetry == NZ_GENERAL ? 0 : info.rows, sizeof *next);
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    TRY(nz_dense_create(ctx, NZ_CPU, type, info.nnz, 1, &w.values));
    TRY(nz_sparse_to_csr(ctx, a, start, col, w.values));
    TRY(widen(ctx, &w.values));
    if (info.symmetry != NZ_GENERAL && !has_declared_symmetry(info, start, col, &w.values, next))
        info.symmetry = NZ_GENERAL;
    TRY(begin(ctx, &w, path, "coordinate", symmetry_name(info.symmetry, type)));
    TRY(put_rows(ctx, &w, info, start, col));
done:
    nz_pool_free(&pool);
    return finish(ctx, &w, status);
}
