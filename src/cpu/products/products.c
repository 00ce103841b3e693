/* Shares a product's rows among threads. A row is always summed by one, in a fixed order. */
#include "core/parallel.h"
#include "core/scalar.h"
#include "cpu/backend.h"
#include "cpu/entries/product.h"
#include "cpu/products/kernels.h"

/* A part's entries stay in the cache while the strips of a wide product pass over them. */
enum { PART_ITEMS = 8192, CACHE_BYTES = 32 << 20 };

/* Below these sizes asking ahead only costs: of A's values, of B, and of either for each thread if
 * the shared cache is slow. */
enum { CACHED_VALUE_BYTES = 16 << 20, CACHED_DENSE_BYTES = 8 << 20, OWN_CACHE_BYTES = 3 << 19 };

/* Work as nz_threads_for counts it: of an item, of a thread's part that is worth helping with, and
 * of a product whose parts no cache would keep. */
enum { ITEM_WORK = 4, UNEVEN_WORK = 1 << 16, UNCACHED_WORK = 1 << 26 };

typedef struct {
    const nz_product_job *job;
    nz_product_kernel *kernel;
    int64_t items; /* rows and entries of one member */
    nz_cache_fit fit;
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
            .fit = shared->fit,
        });
        begin += count;
    }
    if (shared->fit.bypass_cache)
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

/* Each thread reads all of a B whose rows are scattered, and otherwise its share. */
static nz_cache_fit fit_of(const nz_product_job *job, int threads)
{
    const nz_bundle_plan *plan = job->plan;
    const int64_t scalars = job->batch * job->a.rows.map.cells * nz_block_size(job->a.rows.blocks);
    const int64_t size = (int64_t)NZ_MAX(nz_type_size(job->a.type), sizeof(double));
    const int64_t dense = job->b.rows * job->b.row_stride * (int64_t)nz_type_size(job->b.type);
    const bool is_slow = nz_shared_cache_is_slow();
    const int64_t own = is_slow ? OWN_CACHE_BYTES : CACHED_VALUE_BYTES;
    return (nz_cache_fit){
        .is_large = scalars > NZ_MIN(threads * own, CACHED_VALUE_BYTES) / size,
        .is_far = dense > (is_slow ? threads * own : CACHED_DENSE_BYTES),
        .keeps_order = plan && plan->is_scattered && dense > NZ_MIN(own, CACHED_DENSE_BYTES),
        .bypass_cache = should_bypass_cache(job),
    };
}

static void multiply_part(void *shared, nz_part part)
{
    multiply_items(shared, part.begin, part.end);
}

nz_status nz_cpu_multiply(nz_context *ctx, const nz_product_job *job, nz_isa isa)
{
    const nz_rows *a = &job->a.rows;
    const nz_type type = nz_is_half(job->a.type) ? NZ_FLOAT32 : job->a.type;
    const int64_t each = a->csr.rows + a->map.cells, items = job->batch * each;
    const int64_t work = items * nz_block_size(a->blocks) * (ITEM_WORK + job->b.cols / 4);
    const int threads = nz_threads_for(ctx, work);
    shared_job shared = {job, NZ_FOR_ISA(isa, products)[type], each, fit_of(job, threads)};
    if (work > UNCACHED_WORK)
        nz_parallel_for(ctx, items, work, multiply_items, &shared);
    else if (work > (int64_t)threads * UNEVEN_WORK)
        nz_for_own_parts(threads, (int32_t)items, multiply_items, &shared);
    else
        nz_for_parts(threads, (int32_t)items, multiply_part, &shared);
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
