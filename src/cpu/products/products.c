/* Shares a product's rows among threads. A row is always summed by one, in a fixed order. */
#include "core/parallel.h"
#include "core/scalar.h"
#include "cpu/backend.h"
#include "cpu/entries/product.h"
#include "cpu/products/kernels.h"

/* A part's entries stay in the cache while the strips of a wide product pass over them. */
enum { PART_ITEMS = 8192, CACHE_BYTES = 32 << 20, CACHED_VALUE_BYTES = 16 << 20 };

/* An item's work, as nz_threads_for counts it. If there are few, each thread has the same ones in
 * every call, and finds them in its own cache. */
enum { ITEM_WORK = 4, FEW_ITEMS = 1 << 21 };

typedef struct {
    const nz_product_job *job;
    nz_product_kernel *kernel;
    int64_t items; /* rows and entries of one member */
    bool is_large, bypass_cache;
} shared_job;

/* The first row that has at least `items` rows and entries before it. */
static int64_t row_at(const nz_csr *a, int64_t items)
{
    int64_t low = 0, high = NZ_MIN(items, a->rows);
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (a->start[middle] + middle < items)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void *member_of(void *data, nz_type type, int64_t stride, int64_t member)
{
    return member ? (char *)data + member * stride * (int64_t)nz_type_size(type) : data;
}

static void multiply_items(void *argument, int64_t begin, int64_t end)
{
    const shared_job *shared = argument;
    const nz_product_job *job = shared->job;
    const nz_csr *a = &job->a.rows.csr;
    while (begin < end) {
        int64_t member = begin / shared->items, from = begin % shared->items;
        int64_t count = NZ_MIN(end - begin, shared->items - from);
        count = job->b.cols > 1 ? NZ_MIN(count, PART_ITEMS) : count;
        shared->kernel(&(nz_product_part){
            .job = job,
            .start = a->start,
            .col = a->col,
            .values = member_of(job->a.values, job->a.type, job->a.batch_stride, member),
            .b = member_of(job->b.data, job->b.type, job->b.batch_stride, member),
            .c = member_of(job->c.data, job->c.type, job->c.batch_stride, member),
            .first = row_at(a, from),
            .past = row_at(a, from + count),
            .is_large = shared->is_large,
            .bypass_cache = shared->bypass_cache,
        });
        begin += count;
    }
    if (shared->bypass_cache)
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static bool should_bypass_cache(const nz_product_job *job)
{
    nz_dense c = job->c;
    int64_t size = (int64_t)nz_type_size(c.type);
    int64_t places = (intptr_t)c.data | c.batch_stride * size | c.row_stride * size;
    return !job->sampled && job->beta.re == 0 && job->beta.im == 0 && c.col_stride == 1 &&
           places % 16 == 0 && c.cols * size % 64 == 0 && c.rows * c.cols * size > CACHE_BYTES;
}

static void multiply_part(void *shared, nz_part part)
{
    multiply_items(shared, part.begin, part.end);
}

nz_status nz_cpu_multiply(nz_context *ctx, const nz_product_job *job, nz_isa isa)
{
    const int64_t cells = job->a.rows.map.cells;
    const nz_type type = nz_is_half(job->a.type) ? NZ_FLOAT32 : job->a.type;
    const int64_t scalars = nz_block_size(job->a.rows.blocks);
    shared_job shared = {job, NZ_FOR_ISA(isa, products)[type], job->a.rows.csr.rows + cells,
                         .bypass_cache = should_bypass_cache(job)};
    const int64_t items = job->batch * shared.items;
    const int64_t work = items * scalars * (ITEM_WORK + job->b.cols / 4);
    const int64_t size = (int64_t)NZ_MAX(nz_type_size(type), sizeof(double));
    shared.is_large = job->batch * cells * scalars > CACHED_VALUE_BYTES / size;
    if (work <= (int64_t)FEW_ITEMS * ITEM_WORK)
        nz_for_parts(nz_threads_for(ctx, work), (int32_t)items, multiply_part, &shared);
    else
        nz_parallel_for(ctx, items, work, multiply_items, &shared);
    return NZ_OK;
}

static nz_status multiply(nz_context *ctx, const nz_product_job *job)
{
    return nz_cpu_multiply(ctx, job, nz_widest_isa());
}

static int plan_variant(const nz_context *ctx, const nz_product_job *job)
{
    (void)ctx;
    return job->sampled || nz_block_size(job->a.rows.blocks) > 1 ? NZ_NO_PLAN : 0;
}

const nz_product_ops nz_cpu_product_ops = {
    .row_alignment = 1,
    .grain = NZ_BY_BLOCKS,
    .plan_variant = plan_variant,
    .plan = nz_plan_bundles,
    .multiply = multiply,
    .multiply_entries = nz_cpu_multiply_entries,
};
