/* Sorts without branching on the keys, whose order a processor cannot predict. */
#include "cpu/formats/sort.h"

enum { FEW = 16 };

/* An insertion sort whose inner loop always runs to the end, as minima and maxima. */
static void sort_few(uint64_t *keys, int64_t count)
{
    for (int64_t n = 1; n < count; n++) {
        uint64_t moving = keys[n];
        for (int64_t k = 0; k < n; k++) {
            uint64_t other = keys[k];
            keys[k] = other < moving ? other : moving;
            moving = other < moving ? moving : other;
        }
        keys[n] = moving;
    }
}

/* Lomuto's partition round the median of three scattered keys. Returns how many are below it. */
static int64_t partition(uint64_t *keys, int64_t count)
{
    uint64_t third = (uint64_t)count / 3, hash = (keys[0] ^ (uint64_t)count) * 0x9e3779b97f4a7c15;
    uint64_t shift = (uint64_t)((hash >> 32) * (third & UINT32_MAX) >> 32);
    uint64_t sample[3] = {keys[shift], keys[third + shift], keys[2 * third + shift]};
    sort_few(sample, 3);
    int64_t below = 0;
    for (int64_t k = 0; k < count; k++) {
        uint64_t key = keys[k];
        keys[k] = keys[below];
        keys[below] = key;
        below += key < sample[1];
    }
    return below;
}

void nz_sort_keys(uint64_t *keys, int64_t count)
{
    int64_t sorted = 1;
    while (sorted < count && keys[sorted - 1] < keys[sorted])
        sorted++;
    if (sorted >= count)
        return;
    struct {
        uint64_t *keys;
        int64_t count;
    } waiting[64]; /* the larger side waits, so each is at most half of the one before */
    for (int depth = 0;; keys = waiting[depth].keys, count = waiting[depth].count) {
        for (; count > FEW; depth++) {
            int64_t below = partition(keys, count), above = count - below;
            waiting[depth].keys = below < above ? keys + below : keys;
            waiting[depth].count = below < above ? above : below;
            keys += below < above ? 0 : below;
            count -= waiting[depth].count;
        }
        sort_few(keys, count);
        if (depth-- == 0)
            return;
    }
}
