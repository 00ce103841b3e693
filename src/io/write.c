/* Writes Matrix Market files. Threads format and compress pieces of the file, a round at a time,
 * while the calling one writes out the round before. */
#include "core/memory.h"
#include "core/scalar.h"
#include "io/decimal.h"
#include "io/text_output.h"
#include "matrix/steps/access.h"

#include <nonzero/io.h>
#include <stdio.h>
#include <string.h>

enum { PIECE_VALUES = 2048, MOST_PIECES = 32, LINE_ROOM = 4 * NZ_NUMBER_ROOM };

/* A matrix in host memory, without gaps. */
typedef struct listing {
    nz_dense values;
    int64_t rows, cols, lines;
    const int64_t *start, *col; /* as in CSR; NULL for an array file */
    nz_symmetry symmetry;       /* a matrix that has one is written as its lower triangle */
} listing;

typedef struct piece {
    char *room;
    nz_text_piece made;
} piece;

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

static char *put_count(char *text, int64_t count, char separator)
{
    text = nz_format_count(text, count);
    *text = separator;
    return text + 1;
}

/* Ends a line with the k-th value. */
static char *put_value(char *text, const nz_dense *values, int64_t k)
{
    for (int part = 0; part <= nz_is_complex(values->type); part++) {
        text = nz_format_real(text, part_of(values, k, part), nz_is_single(values->type));
        *text++ = ' ';
    }
    text[-1] = '\n';
    return text;
}

static char *put_lines(char *text, const listing *a, int64_t begin, int64_t end)
{
    int64_t row = a->start && begin < end ? nz_search_row(a->start, (int32_t)a->rows, 0, begin) : 0;
    for (int64_t k = begin; k < end; k++) {
        if (a->start) {
            while (a->start[row + 1] <= k)
                row++;
            if (a->symmetry != NZ_GENERAL && a->col[k] > row)
                continue;
            text = put_count(put_count(text, row + 1, ' '), a->col[k] + 1, ' ');
        }
        text = put_value(text, &a->values, k);
    }
    return text;
}

static nz_status write_pieces(nz_context *ctx, nz_text_output *out, piece *pieces, int count)
{
    for (piece *p = pieces; p < pieces + count; p++)
        RETURN_IF_FAILED(nz_output_write_piece(ctx, out, &p->made));
    return NZ_OK;
}

/* `pieces` is two rounds of `count`, of which the second starts empty. */
static nz_status write_rounds(nz_context *ctx, nz_text_output *out, const listing *a, piece *pieces,
                              int count)
{
    int64_t values = a->values.rows * a->values.cols;
    piece *filling = pieces, *full = pieces + count;
    for (int64_t first = 0; first < values; first += (int64_t)count * PIECE_VALUES) {
        nz_status status = NZ_OK;
        RETURN_IF_FAILED(nz_progress(ctx, "writing", (double)first / (double)values));
#pragma omp parallel num_threads(ctx->threads) if (count > 1)
        {
#pragma omp master
            status = write_pieces(ctx, out, full, count);
#pragma omp for schedule(dynamic) nowait
            for (int k = 0; k < count; k++) {
                int64_t begin = first + (int64_t)k * PIECE_VALUES;
                char *text = filling[k].room;
                char *end = put_lines(text, a, begin, NZ_MIN(values, begin + PIECE_VALUES));
                filling[k].made.bytes = (size_t)(end - text);
                nz_output_pack(ctx, out, &filling[k].made);
            }
        }
        RETURN_IF_FAILED(status);
        piece *written = full;
        full = filling;
        filling = written;
    }
    return write_pieces(ctx, out, full, count);
}

static nz_status write_lines(nz_context *ctx, nz_text_output *out, const listing *a)
{
    int64_t values = a->values.rows * a->values.cols;
    int64_t room = NZ_MIN(values, PIECE_VALUES) * LINE_ROOM;
    int count = ctx->threads > 1 ? (int)NZ_MIN(MOST_PIECES, 1 + values / PIECE_VALUES) : 1;
    char *text = nz_alloc(ctx, 2 * room * count, 1);
    if (!text)
        return nz_out_of_memory(ctx);
    piece pieces[2 * MOST_PIECES];
    for (int k = 0; k < 2 * count; k++)
        pieces[k] = (piece){text + k * room, {.text = text + k * room}};
    nz_status status = write_rounds(ctx, out, a, pieces, count);
    for (int k = 0; k < 2 * count; k++)
        nz_free(pieces[k].made.packed);
    nz_free(text);
    return status;
}

static nz_status write_header(nz_context *ctx, nz_text_output *out, const listing *a)
{
    bool is_complex = nz_is_complex(a->values.type);
    const char *symmetry = a->symmetry == NZ_GENERAL                   ? "general"
                           : a->symmetry == NZ_HERMITIAN && is_complex ? "hermitian"
                                                                       : "symmetric";
    char text[2 * LINE_ROOM], *end = text;
    end += snprintf(text, LINE_ROOM, "%%%%MatrixMarket matrix %s %s %s\n",
                    a->start ? "coordinate" : "array", is_complex ? "complex" : "real", symmetry);
    end = put_count(put_count(end, a->rows, ' '), a->cols, a->start ? ' ' : '\n');
    if (a->start)
        end = put_count(end, a->lines, '\n');
    return nz_output_write(ctx, out, text, (size_t)(end - text));
}

static nz_status write_file(nz_context *ctx, const char *path, const listing *a)
{
    nz_status status;
    nz_text_output out;
    TRY(nz_output_open(ctx, path, &out));
    TRY(write_header(ctx, &out, a));
    TRY(write_lines(ctx, &out, a));
done:
    return nz_output_close(ctx, &out, status);
}

nz_status nz_write_dense(nz_context *ctx, const char *path, nz_dense a)
{
    NZ_ENTER(ctx, path);
    nz_status status;
    listing list = {.rows = a.rows, .cols = a.cols};

    TRY(nz_dense_create(ctx, NZ_CPU, a.type, a.rows, a.cols, &list.values));
    TRY(nz_dense_copy(ctx, a, list.values));
    TRY(widen(ctx, &list.values));
    TRY(write_file(ctx, path, &list));
done:
    nz_dense_destroy(&list.values);
    return status;
}

static bool are_mirror_images(const nz_dense *values, int64_t k, int64_t image, bool hermitian)
{
    return part_of(values, k, 0) == part_of(values, image, 0) &&
           (!nz_is_complex(values->type) ||
            part_of(values, k, 1) == (hermitian ? -1 : 1) * part_of(values, image, 1));
}

/* Nothing has checked a declared symmetry, and one triangle would lose what departs from it. Row i
 * meets the images of its entries in order, so `next` follows them along each row. */
static bool has_declared_symmetry(const listing *a, int64_t *next)
{
    memcpy(next, a->start, (size_t)a->rows * sizeof *next);
    for (int64_t i = 0; i < a->rows; i++) {
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            int64_t j = a->col[k], image = next[j]++;
            if (image == a->start[j + 1] || a->col[image] != i ||
                !are_mirror_images(&a->values, k, image, a->symmetry == NZ_HERMITIAN))
                return false;
        }
    }
    return true;
}

static int64_t count_lower_triangle(const listing *a)
{
    int64_t count = 0;
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t k = a->start[i]; k < a->start[i + 1] && a->col[k] <= i; k++)
            count++;
    return count;
}

nz_status nz_write_sparse(nz_context *ctx, const char *path, const nz_sparse *a)
{
    NZ_ENTER(ctx, path && a);
    nz_status status;
    nz_pool pool = {0};
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    int64_t *start = nz_take(ctx, &pool, info.rows + 1, sizeof *start);
    int64_t *col = nz_take(ctx, &pool, info.nnz, sizeof *col);
    int64_t *next = nz_take(ctx, &pool, info.symmetry == NZ_GENERAL ? 0 : info.rows, sizeof *next);
    listing list = {.rows = info.rows,
                    .cols = info.cols,
                    .start = start,
                    .col = col,
                    .symmetry = info.symmetry};

    TRY(pool.failed ? nz_out_of_memory(ctx) : NZ_OK);
    TRY(nz_dense_create(ctx, NZ_CPU, nz_sparse_values(a).type, info.nnz, 1, &list.values));
    TRY(nz_sparse_to_csr(ctx, a, start, col, list.values));
    TRY(widen(ctx, &list.values));
    if (list.symmetry != NZ_GENERAL && !has_declared_symmetry(&list, next))
        list.symmetry = NZ_GENERAL;
    list.lines = list.symmetry == NZ_GENERAL ? info.nnz : count_lower_triangle(&list);
    TRY(write_file(ctx, path, &list));
done:
    nz_dense_destroy(&list.values);
    nz_pool_free(&pool);
    return status;
}
