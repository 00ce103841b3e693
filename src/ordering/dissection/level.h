/* The graphs inside the dissection, and how loops over them are shared among threads. Functions
 * here that return bool give false when memory runs out. */
#pragma once

#include "ordering/dissection/arena.h"

typedef struct nz_vertex {
    int32_t first, degree; /* its list in `adjacent`; there may be gaps between lists */
    int32_t weight;
    int32_t origin; /* a vertex of the graph that this one was made from */
} nz_vertex;

typedef struct nz_level {
    int32_t n;
    int32_t entries; /* at least the sum of the degrees */
    nz_vertex *vertex;
    const int32_t *adjacent;
    const int32_t *strength; /* of each entry, while coarsening; NULL if all are 1 */
} nz_level;

enum { NZ_MAX_LEVELS = 24, NZ_MAX_MEMBERS = 8 };

/* A graph, level[0], and ever coarser pictures of it. A coarse vertex v stands for the vertices
 * from vertex[v].origin up to vertex[v + 1].origin of the level below, NZ_MAX_MEMBERS at most.
 * Coarse vertices are adjacent if any of their members are, and perhaps otherwise. */
typedef struct nz_hierarchy {
    int depth;
    nz_level level[NZ_MAX_LEVELS];
} nz_hierarchy;

static inline const int32_t *nz_neighbours(const nz_level *graph, int32_t v)
{
    return graph->adjacent + graph->vertex[v].first;
}

/* Loops over vertices are cut into chunks, whose bounds ignore the number of threads. */
enum { NZ_CHUNK = 512 };

static inline int32_t nz_chunk_count(int32_t n)
{
    return (int32_t)nz_ceil_div(n, NZ_CHUNK);
}

static inline int32_t nz_chunk_end(int32_t chunk, int32_t n)
{
    return (int32_t)NZ_MIN(((int64_t)chunk + 1) * NZ_CHUNK, n);
}

/* Calls work(job, begin, end) on every chunk of 0 to n, with any idle threads, and waits. */
typedef void nz_chunk_work(void *job, int32_t begin, int32_t end);
void nz_for_chunks(int32_t n, nz_chunk_work *work, void *job);

/* The same with at most `helpers` threads. */
void nz_share_chunks(int helpers, int32_t n, nz_chunk_work *work, void *job);

/* The size of a chunk's output, and then its place. */
typedef struct nz_extent {
    int64_t vertices, entries;
} nz_extent;

/* Turns the sizes of the chunks of 0 to n into places, and gives the total. */
nz_extent nz_place_chunks(int32_t n, nz_extent *chunk);

static inline uint32_t nz_scramble(uint32_t x)
{
    x *= 0x9E3779B1U;
    x ^= x >> 15;
    x *= 0x85EBCA77U;
    return x ^ (x >> 13);
}

/* How many turns ahead a loop asks for memory that it reaches through an index. */
enum { NZ_LOOKAHEAD = 8 };
