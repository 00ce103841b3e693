/* Prefetching. The place is `offset` bytes from `array`, and may lie in another object or in none.
 */
#pragma once

#include "core/processor.h"

#include <stdint.h>

INLINE const void *nz_any_address(const void *array, int64_t offset)
{
    return (const void *)((uintptr_t)array + offset); /* NOLINT(performance-no-int-to-ptr) */
}

INLINE void nz_fetch(const void *array, int64_t offset)
{
    __builtin_prefetch(nz_any_address(array, offset));
}

/* The loop is unrolled, for a constant number of bytes. */
INLINE void nz_fetch_bytes(const void *array, int64_t offset, int64_t bytes)
{
    UNROLLED_FOR (int64_t at = 0; at < bytes; at += NZ_CACHE_LINE)
        nz_fetch(array, offset + at);
}

/* The same into the second-level cache, for what is not needed soon. */
INLINE void nz_fetch_for_later(const void *array, int64_t offset, int64_t bytes)
{
    UNROLLED_FOR (int64_t at = 0; at < bytes; at += NZ_CACHE_LINE)
        __builtin_prefetch(nz_any_address(array, offset + at), 0, 2);
}
