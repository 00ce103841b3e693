/* Lays several arrays out in one allocation. The same code runs twice: first without a `base`,
 * which only adds up their sizes, and then with the memory. */
#pragma once

#include "core/scalar.h"

typedef struct nz_carver {
    char *base;
    int64_t alignment; /* of each array, in bytes */
    size_t used;
} nz_carver;

/* The next array; NULL without a base. */
static inline void *nz_carve(nz_carver *block, int64_t count, size_t size)
{
    void *piece = block->base ? block->base + block->used : NULL;
    block->used += (size_t)nz_round_up(count * (int64_t)size, block->alignment);
    return piece;
}
