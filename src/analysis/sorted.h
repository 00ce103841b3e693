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

/* The first place in begin..end - 1 whose item is at least `item`, or `end`. */
static inline int64_t nz_lower_bound(const int32_t *list, int64_t begin, int64_t end, int32_t item)
{
    int64_t count = end - begin;
    if (count == 0)
        return end;
    for (; count > 1; count -= count / 2)
        begin += list[begin + count / 2 - 1] < item ? count / 2 : 0;
    return begin + (list[begin] < item);
}
