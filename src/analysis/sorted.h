/* Short ascending lists of indices. */
#pragma once

#include <stdint.h>

/* Shell's sort, which for a short list is one pass of insertion. */
static inline void nz_sort_indices(int32_t *list, int64_t count)
{
    int64_t gap = 1;
    while (gap * 16 < count)
        gap = gap * 9 / 4 + 2;
    for (;; gap = gap > 4 ? (gap * 4 / 9) | 1 : 1) {
        for (int64_t i = gap; i < count; i++) {
            int32_t item = list[i];
            int64_t hole = i;
            for (; hole >= gap && list[hole - gap] > item; hole -= gap)
                list[hole] = list[hole - gap];
            list[hole] = item;
        }
        if (gap == 1)
            return;
    }
}
