/* Bump allocation from a range of bytes that is used over and over, because fresh pages cost as
 * much as the dissection's own work. What does not fit comes from the heap. */
#pragma once

#include "core/memory.h"
#include "core/processor.h"
#include "core/scalar.h"

typedef struct nz_range {
    char *begin, *end;
} nz_range;

/* One thread at a time may use an arena. Take what is needed, then look at `overflow.failed`. */
typedef struct nz_arena {
    const nz_context *ctx;
    nz_range free;
    nz_pool overflow;
} nz_arena;

static inline void *nz_arena_take(nz_arena *arena, int64_t count, size_t size)
{
    int64_t bytes = nz_round_up(count * (int64_t)size, NZ_CACHE_LINE);
    if (bytes >= arena->free.end - arena->free.begin)
        return nz_take(arena->ctx, &arena->overflow, count, size);
    arena->free.begin += bytes;
    return arena->free.begin - bytes;
}

#define NZ_NEW(arena, type, count) ((type *)nz_arena_take((arena), (count), sizeof(type)))

/* An arena in what `arena` has left. Close it before taking from `arena` again. */
static inline nz_arena nz_arena_borrow(const nz_arena *arena)
{
    return (nz_arena){.ctx = arena->ctx, .free = arena->free};
}

/* The same in the k-th of `count` equal parts, for as many threads. */
static inline nz_arena nz_arena_share(const nz_arena *arena, int k, int count)
{
    int64_t bytes = (arena->free.end - arena->free.begin) / NZ_CACHE_LINE / count * NZ_CACHE_LINE;
    char *begin = arena->free.begin + k * bytes;
    return (nz_arena){.ctx = arena->ctx, .free = {begin, begin + bytes}};
}

/* Whether every request was met. */
static inline bool nz_arena_close(nz_arena *arena)
{
    bool met = !arena->overflow.failed;
    nz_pool_free(&arena->overflow);
    return met;
}

/* Part 0 or 1 of a range that is divided at a cache line. */
static inline nz_range nz_range_part(nz_range whole, double first_share, int which)
{
    int64_t lines = (whole.end - whole.begin) / NZ_CACHE_LINE;
    char *middle = whole.begin + (int64_t)(first_share * (double)lines) * NZ_CACHE_LINE;
    return which ? (nz_range){middle, whole.end} : (nz_range){whole.begin, middle};
}
