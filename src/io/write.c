/* Writes Matrix Market files. */
#include "core/memory.h"
#include "core/scalar.h"
#include "io/decimal.h"
#include "io/text_output.h"

#include <nonzero/io.h>
#include <stdio.h>

enum { BUFFER_BYTES = 256 << 10, LINE_ROOM = 4 * NZ_NUMBER_ROOM };

typedef struct writer {
    nz_text_output out;
    char *buffer, *next;
    nz_dense values; /* without gaps, in host memory */
} writer;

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
    for (int64_t i = parts * k; i < parts * (k + 1); i++) {
        double part = single ? ((float *)w->values.data)[i] : ((double *)w->values.data)[i];
        w->next = nz_format_real(w->next, part, single);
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
    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    TRY(nz_dense_create(ctx, NZ_CPU, type, info.nnz, 1, &w.values));
    TRY(nz_sparse_to_csr(ctx, a, start, col, w.values));
    TRY(begin(ctx, &w, path, "coordinate", symmetry_name(info.symmetry, type)));
    TRY(put_rows(ctx, &w, info, start, col));
done:
    nz_pool_free(&pool);
    return finish(ctx, &w, status);
}
