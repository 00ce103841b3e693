/* Shortest paths in the assignment problem, where an entry is as long as its slack. A path goes
 * from a line of one side over an entry to a line of the other, and on from that line's mate. */
#pragma once

#include "analysis/assignment.h"

#define NZ_UNREACHED INT64_MAX

/* Of two paths with the same slack, the one of fewer hops is the shorter. */
typedef struct nz_path {
    int64_t slack;
    int32_t hops;
    int32_t line; /* that it ends in */
} nz_path;

static inline bool nz_is_shorter(nz_path a, nz_path b)
{
    return a.slack < b.slack || (a.slack == b.slack && a.hops < b.hops);
}

typedef struct nz_paths {
    nz_path *best;  /* n, by the line of side `to` */
    nz_path *queue; /* n */
    nz_path *heap;  /* n, and one for each entry */
} nz_paths;

/* Shortens the paths in `best` by Dijkstra's search, which also starts from the free lines of side
 * `from`. Gives the most slack on any. */
int64_t nz_shorten_paths(const nz_side *from, const nz_side *to, const nz_paths *paths);
