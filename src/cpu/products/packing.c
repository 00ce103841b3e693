/* Orders the columns of a graph by their number of entries, roughly (Zhang, Kiriansky, Mendis,
 * Amarasinghe and Zaharia, 2017). A line of the vector then holds unknowns that are equally needed.
 */
#include "core/parallel.h"
#include "core/scalar.h"
#include "cpu/products/plan.h"

enum { CACHED_BYTES = 4 << 20, LEAST_ENTRIES_PER_COLUMN = 4, CLASSES = 33 };

/* 0 for the most entries. */
static int class_of(int32_t entries)
{
    return entries ? __builtin_clz((uint32_t)entries) : CLASSES - 1;
}

/* Turns the columns' counts into their places. Returns whether the first eighth of these has more
 * than half of the entries. */
static bool rank_columns(int32_t *count, int32_t cols, int64_t entries)
{
    int64_t next[CLASSES + 1] = {0}, popular = 0;
    for (int32_t j = 0; j < cols; j++)
        next[class_of(count[j])]++;
    nz_prefix_sums(next, CLASSES);
    for (int32_t j = 0; j < cols; j++) {
        const int32_t place = (int32_t)next[class_of(count[j])]++;
        popular += place < cols / 8 ? count[j] : 0;
        count[j] = place;
    }
    return 2 * popular > entries;
}

typedef struct {
    const int32_t *col, *place;
    int32_t *packed;
} renaming;

static void rename_columns(void *argument, int64_t begin, int64_t end)
{
    const renaming r = *(const renaming *)argument;
    for (int64_t p = begin; p < end; p++)
        r.packed[p] = r.place[r.col[p]];
}

bool nz_may_pack(const nz_product_job *job)
{
    const int64_t cols = job->a.rows.csr.cols, entries = job->a.rows.map.cells;
    const int64_t of_bundles =
        2 * job->a.rows.csr.rows * (int64_t)sizeof(nz_plain_row) + entries / 8;
    return nz_is_vector_product(job) && cols * nz_type_size(job->b.type) >= CACHED_BYTES &&
           entries >= LEAST_ENTRIES_PER_COLUMN * cols &&
           job->room >= of_bundles + (entries + cols) * (int64_t)sizeof(int32_t);
}

nz_status nz_plan_packing(nz_context *ctx, const nz_product_job *job, nz_pool *pool,
                          nz_bundle_plan *plan)
{
    const nz_csr *a = &job->a.rows.csr;
    const int64_t entries = job->a.rows.map.cells;
    if (!plan->is_scattered || !nz_may_pack(job))
        return NZ_OK;
    nz_status status = NZ_OK;
    nz_pool made = {0};
    int32_t *place = nz_take_zero(ctx, &made, a->cols, sizeof *place);
    TRY(place ? NZ_OK : nz_out_of_memory(ctx));
    for (int64_t p = 0; p < entries; p++)
        place[a->col[p]]++;
    if (!rank_columns(place, a->cols, entries))
        goto done;
    int32_t *packed = nz_take(ctx, &made, entries, sizeof *packed);
    TRY(packed ? NZ_OK : nz_out_of_memory(ctx));
    nz_parallel_for(ctx, entries, entries, rename_columns, &(renaming){a->col, place, packed});
    plan->packed_place = place;
    plan->packed_col = packed;
    nz_pool_absorb(pool, &made);
done:
    nz_pool_free(&made);
    return status;
}
