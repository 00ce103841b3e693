/* The few parallel patterns that the phases of analysis share. */
#pragma once

#include "core/parallel.h"

/* The team for a loop over `work` entries: one thread or all of them, because OpenMP run times
 * end and restart threads whenever a team's size changes. */
static inline int nz_team(const nz_context *ctx, int64_t work)
{
    return work < 100000 ? 1 : ctx->threads;
}

/* Where part `part` of `parts` nearly equal ranges of `count` items starts. */
static inline int32_t nz_part_start(int32_t count, int part, int parts)
{
    return (int32_t)((int64_t)count * part / parts);
}

/* A forest in postorder: the subtree of node j is first[j]..j. */
typedef struct nz_postorder {
    int32_t nodes;
    int32_t *parent; /* -1 at a root */
    int32_t *first;
} nz_postorder;

typedef void nz_visitor(void *state, int32_t node, int thread);

/* Visits each node after its children, with at most `threads` threads. */
nz_status nz_walk_up(nz_context *ctx, int threads, const nz_postorder *forest, nz_visitor *visit,
                     void *state);
