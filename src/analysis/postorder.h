/* Forests in postorder, and a parallel walk from their leaves to their roots. */
#pragma once

#include "core/parallel.h"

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
