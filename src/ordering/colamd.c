/* SuiteSparse's COLAMD, which takes all of its workspace from the caller. */
#include "ordering/ordering.h"

#include "core/memory.h"

#include <colamd.h>
#include <limits.h>
#include <string.h>

/* Lists the rows of each column. `start` has cols + 2 zeros, of which cols + 1 get a meaning. */
static void list_by_column(const nz_csr *a, int *start, int *row)
{
    for (int64_t p = 0; p < a->start[a->rows]; p++)
        start[a->col[p] + 2]++;
    for (int32_t j = 0; j < a->cols; j++)
        start[j + 2] += start[j + 1];
    for (int32_t i = 0; i < a->rows; i++)
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++)
            row[start[a->col[p] + 1]++] = i;
}

nz_status nz_order_colamd(nz_context *ctx, const nz_csr *a, int32_t *order)
{
    if (a->cols == 0)
        return NZ_OK;
    int64_t entries = a->start[a->rows];
    size_t room = entries > INT_MAX ? 0 : colamd_recommended((int)entries, a->rows, a->cols);
    if (room == 0 || room > INT_MAX)
        return nz_fail(ctx, NZ_ERR_LIMIT, "%lld entries are too many for COLAMD; use dissection",
                       (long long)entries);
    int *row = nz_alloc(ctx, (int64_t)room + a->cols + 2, sizeof *row);
    if (!row)
        return nz_out_of_memory(ctx);

    int *start = memset(row + room, 0, ((size_t)a->cols + 2) * sizeof *start);
    int report[COLAMD_STATS];
    list_by_column(a, start, row);
    bool ordered = colamd(a->rows, a->cols, (int)room, row, start, NULL, report);
    if (ordered)
        memcpy(order, start, (size_t)a->cols * sizeof *order);
    nz_free(row);
    return ordered ? NZ_OK
                   : nz_fail(ctx, NZ_ERR_INVALID, "COLAMD refused the pattern with status %d",
                             report[COLAMD_STATUS]);
}
