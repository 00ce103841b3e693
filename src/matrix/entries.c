/* Inverts a pattern's map from cells to the caller's entries. */
#include "matrix/pattern.h"

static int64_t entry_at(const nz_entry_map *map, int64_t place)
{
    return map->source ? map->source[place] / 2 : place;
}

static int64_t first_place(const nz_entry_map *map, int64_t cell)
{
    return map->start ? map->start[cell] : cell;
}

nz_status nz_pattern_locate(nz_context *ctx, nz_pattern *pattern, int64_t *row, int64_t *col,
                            int64_t *first)
{
    NZ_ENTER(ctx, pattern && (pattern->info.entries == 0 || (row && col && first)));
    if (pattern->mirrored)
        return nz_fail(ctx, NZ_ERR_INVALID,
                       "the pattern stores one triangle, so its entries lie in two cells each");
    nz_rows rows;
    RETURN_IF_FAILED(nz_pattern_rows(ctx, pattern, NZ_CPU, false, NZ_BY_SCALARS, &rows));
    const nz_entry_map *map = &rows.map;
    for (int32_t i = 0; i < rows.csr.rows; i++) {
        for (int64_t cell = rows.csr.start[i]; cell < rows.csr.start[i + 1]; cell++) {
            int64_t begin = first_place(map, cell), end = first_place(map, cell + 1);
            for (int64_t place = begin; place < end; place++) {
                if (map->source && map->source[place] == NZ_NO_SOURCE)
                    continue;
                int64_t k = entry_at(map, place);
                row[k] = i % pattern->info.rows;
                col[k] = rows.csr.col[cell] % pattern->info.cols;
                first[k] = entry_at(map, begin);
            }
        }
    }
    return NZ_OK;
}
