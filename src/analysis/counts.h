/* The sizes of the factor's columns, from its elimination tree. */
#pragma once

#include "analysis/tree.h"

/* The graph in the given order, whose places are its steps. */
typedef struct nz_ordered_graph {
    const nz_graph *graph;
    const int32_t *order;
    int threads;
    int64_t *start;   /* of each step's list in `earlier`; there are gaps between lists */
    int32_t *length;  /* of that list */
    int32_t *earlier; /* the steps of the neighbours that are eliminated before it */
    int32_t *node;    /* of each step in the tree */
} nz_ordered_graph;

/* Fills tree->border, and uses up the lists. Both scratch arrays have an entry for each node. */
void nz_count_borders(const nz_ordered_graph *ordered, const nz_tree *tree, int32_t *path_top,
                      uint32_t *change);
