#pragma once

#include <stdint.h>

/* Asks for the line that lies `bytes` from `array`, which may be outside it. */
static inline void nz_fetch(const void *array, int64_t bytes)
{
    __builtin_prefetch((const void *)((uintptr_t)array + bytes)); /* NOLINT(*-no-int-to-ptr) */
}
