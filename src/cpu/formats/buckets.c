#include "cpu/formats/buckets.h"

#include "core/parallel.h"
#include "core/processor.h"

enum { GROUP = 4 };

static void count_parts(void *job, int64_t begin, int64_t end)
{
    const nz_distribution d = *(const nz_distribution *)job;
    const void *bucket = d.by_column ? d.in.col : d.in.row;
    for (int64_t part = begin; part < end; part++) {
        int64_t *count = nz_cursors_of(&d, part), past = nz_entries_before(&d, part + 1);
        memset(count - 1, 0, (size_t)(d.buckets + 1) * sizeof *count);
        int64_t k = nz_entries_before(&d, part);
        for (; k + GROUP <= past; k += GROUP) {
            int64_t next[GROUP];
            UNROLLED_FOR (int j = 0; j < GROUP; j++)
                next[j] = nz_read_index(bucket, d.in.wide, k + j, d.in.base);
            UNROLLED_FOR (int j = 0; j < GROUP; j++)
                count[next[j]]++;
        }
        for (; k < past; k++)
            count[nz_read_index(bucket, d.in.wide, k, d.in.base)]++;
    }
}

static void total_buckets(void *job, int64_t begin, int64_t end)
{
    const nz_distribution d = *(const nz_distribution *)job;
    for (int64_t b = begin; b < end; b++) {
        int64_t total = 0;
        for (int64_t part = 0; part < d.parts; part++)
            total += nz_cursors_of(&d, part)[b];
        d.start[b] = total;
    }
}

static void set_cursors(void *job, int64_t begin, int64_t end)
{
    const nz_distribution d = *(const nz_distribution *)job;
    for (int64_t b = begin; b < end; b++)
        for (int64_t part = 0, next = d.start[b]; part < d.parts; part++) {
            int64_t count = nz_cursors_of(&d, part)[b];
            nz_cursors_of(&d, part)[b] = next;
            next += count;
        }
}

/* With one part, its counts are the totals, so the three passes below are one. */
static void start_only_part(const nz_distribution *d)
{
    int64_t *cursor = nz_cursors_of(d, 0), *start = d->start, next = 0;
    const int64_t buckets = d->buckets;
    for (int64_t b = 0; b < buckets; b++) {
        const int64_t count = cursor[b];
        start[b] = cursor[b] = next;
        next += count;
    }
    start[buckets] = next;
}

/* There are no more cursors than entries, unless one part has more. */
nz_status nz_prepare_buckets(nz_context *ctx, nz_distribution *d, nz_pool *cursors, nz_pool *starts)
{
    int64_t count = d->in.count;
    d->parts = NZ_MAX(1, NZ_MIN(nz_threads_for(ctx, count), count / (d->buckets + 1)));
    d->cursor = nz_take(ctx, cursors, d->parts * (d->buckets + 1), sizeof *d->cursor);
    d->start = nz_take(ctx, starts, d->buckets + 1, sizeof *d->start);
    if (!d->cursor || !d->start)
        return nz_out_of_memory(ctx);
    nz_parallel_for(ctx, d->parts, count, count_parts, d);
    if (d->parts == 1) {
        start_only_part(d);
        return NZ_OK;
    }
    nz_parallel_for(ctx, d->buckets, d->parts * d->buckets, total_buckets, d);
    nz_prefix_sums(d->start, d->buckets);
    nz_parallel_for(ctx, d->buckets, d->parts * d->buckets, set_cursors, d);
    return NZ_OK;
}
