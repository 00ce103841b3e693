/* A cost model's answers in single precision. Nearly all questions are about small fronts, and
 * those are remembered; any thread may fill in an answer. */
#pragma once

#include "analysis/symbolic.h"

#include <stdatomic.h>

enum { NZ_REMEMBERED = 24 };

typedef struct nz_price_list {
    double (*ask)(nz_kind kind, int32_t pivots, int32_t border);
    nz_kind kind;
    _Atomic float known[NZ_REMEMBERED][NZ_REMEMBERED]; /* or 0 */
} nz_price_list;

static inline float nz_price(nz_price_list *list, int32_t pivots, int32_t border)
{
    if (pivots >= NZ_REMEMBERED || border >= NZ_REMEMBERED)
        return (float)list->ask(list->kind, pivots, border);
    float seconds = atomic_load_explicit(&list->known[pivots][border], memory_order_relaxed);
    if (seconds == 0) {
        seconds = (float)list->ask(list->kind, pivots, border);
        atomic_store_explicit(&list->known[pivots][border], seconds, memory_order_relaxed);
    }
    return seconds;
}
