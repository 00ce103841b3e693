/* The resources of a file that is being read: they follow what it holds, not what it claims. */
#include "io/market.h"

#include "core/memory.h"
#include "core/parallel.h"

#include <string.h>

enum {
    FREE_TEXT = 16 << 20,  /* bytes that need hold no entry */
    TEXT_PER_ENTRY = 2048, /* room for two doubles with all of their digits */
    MOST_INFLATION = 100,
    FREE_ARRAY_TEXT = 96 << 20,
    FREE_ARRAY_NUMBERS = 8 << 20,
};

/* Indices keep a coordinate file from inflating far, but an array may well be mostly zeros. */
static bool may_inflate_freely(const nz_market *m)
{
    if (!m->is_array)
        return m->in.bytes <= FREE_TEXT;
    return m->in.bytes <= FREE_ARRAY_TEXT && m->count * m->parts <= FREE_ARRAY_NUMBERS;
}

nz_status nz_market_refill(nz_context *ctx, nz_market *m)
{
    nz_text_input *in = &m->in;
    if (m->options.trusted || in->finished)
        return nz_text_refill(ctx, in);
    if (in->bytes > FREE_TEXT + TEXT_PER_ENTRY * m->count)
        return nz_text_fail(ctx, NZ_ERR_LIMIT, in, in->line,
                            "comments and blank space exceed the limit of %d MiB", FREE_TEXT >> 20);
    if (!may_inflate_freely(m) && nz_text_inflation(in) > MOST_INFLATION)
        return nz_text_fail(ctx, NZ_ERR_LIMIT, in, in->line,
                            "the gzip data inflates past the limit of %d times its size; unpack "
                            "the file first if it is sound",
                            MOST_INFLATION);
    return nz_text_refill(ctx, in);
}

typedef struct {
    char *to;
    const char *from;
} copy;

static void copy_bytes(void *job, int64_t begin, int64_t end)
{
    const copy *c = job;
    memcpy(c->to + begin, c->from + begin, (size_t)(end - begin));
}

/* Returns the larger array, or the old one with *failed set. */
static void *grow(const nz_context *ctx, void *old, int64_t count, int64_t capacity, size_t size,
                  bool *failed)
{
    void *larger = nz_alloc(ctx, capacity, size);
    if (!larger) {
        *failed = true;
        return old;
    }
    if (old)
        nz_parallel_for(ctx, count * (int64_t)size, count, copy_bytes, &(copy){larger, old});
    nz_free(old);
    return larger;
}

nz_status nz_market_reserve(nz_context *ctx, nz_market *m, int64_t capacity, bool with_indices)
{
    bool failed = false, larger = capacity > m->capacity;
    if (larger)
        m->capacity = capacity;
    if (larger || !m->value)
        m->value = grow(ctx, m->value, m->count, m->capacity, m->parts * sizeof *m->value, &failed);
    if (with_indices && (larger || !m->row)) {
        m->row = grow(ctx, m->row, m->count, m->capacity, sizeof *m->row, &failed);
        m->col = grow(ctx, m->col, m->count, m->capacity, sizeof *m->col, &failed);
    }
    return failed ? nz_out_of_memory(ctx) : NZ_OK;
}
