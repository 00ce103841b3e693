#include "matrix/mirror.h"

#include "core/parallel.h"

/* Adds up the length of each whole row; gives whether the entries are as they must be. */
static bool count_cells(nz_entries in, bool upper, int64_t *length)
{
    for (int32_t i = 0; i < in.rows; i++) {
        int64_t least = upper ? i : 0, most = upper ? in.cols - 1 : i;
        for (int64_t k = in.start[i]; k < in.start[i + 1]; k++) {
            int64_t j = nz_entry_col(&in, k);
            if (j < least || j > most)
                return false;
            least = j + 1;
            length[j] += j != i;
        }
        length[i] += in.start[i + 1] - in.start[i];
    }
    return true;
}

/* The images in a row come from earlier rows of an upper triangle, and from later rows of a lower
 * one, so appending keeps the columns in order. */
static void place_cells(nz_entries in, bool hermitian, int64_t *next, int32_t *col, int64_t *source)
{
    for (int32_t i = 0; i < in.rows; i++) {
        int64_t own = next[i];
        for (int64_t k = in.start[i]; k < in.start[i + 1]; k++, own++) {
            int32_t j = (int32_t)nz_entry_col(&in, k);
            int64_t image = j == i ? own : next[j]++;
            col[image] = i;
            source[image] = 2 * k + hermitian;
            col[own] = j;
            source[own] = 2 * k;
        }
        next[i] = own;
    }
}

nz_status nz_mirror_triangle(nz_context *ctx, const nz_entries *in, bool upper, bool hermitian,
                             nz_sorted *out)
{
    nz_pool offsets = {0};
    int64_t *start = nz_take_zero(ctx, &offsets, (int64_t)in->rows + 2, sizeof *start);
    if (!start)
        return nz_out_of_memory(ctx);
    /* Placing moves each row's cursor to its end, which is the next row's start. */
    int64_t *next = start + 1;
    if (!count_cells(*in, upper, next)) {
        nz_pool_free(&offsets);
        return NZ_OK;
    }
    nz_pool_absorb(out->csr_pool, &offsets);
    nz_prefix_sums(next, in->rows);
    int64_t cells = next[in->rows];
    int32_t *col = nz_take(ctx, out->csr_pool, cells, sizeof *col);
    int64_t *source = nz_take(ctx, out->map_pool, cells, sizeof *source);
    if (!col || !source)
        return nz_out_of_memory(ctx);
    place_cells(*in, hermitian, next, col, source);
    out->csr = (nz_csr){in->rows, in->cols, start, col};
    out->map = (nz_entry_map){cells, NULL, source};
    return NZ_OK;
}
