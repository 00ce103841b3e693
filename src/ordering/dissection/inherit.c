/* Restricts a hierarchy to one side of a separator. A coarse vertex stays if any of its members
 * does, and keeps its edges to others that stay: a filter, several times cheaper than coarsening.
 */
#include "ordering/dissection/hierarchy.h"

/* A rank is twice the number of vertices that stay before this one, plus 1 if it stays too. */
typedef struct {
    nz_level whole;
    const uint8_t *side;
    int which, helpers;
    const uint32_t *rank_below; /* NULL at level 0 */
    const nz_vertex *part_below;
    uint32_t *rank;
    nz_extent *chunk;
    nz_vertex *vertex;
    int32_t *adjacent;
} restriction;

static inline int32_t first_member(const restriction *job, int32_t v)
{
    return (int32_t)(job->rank_below[job->whole.vertex[v].origin] >> 1);
}

static void rank_chunk(void *data, int32_t begin, int32_t end)
{
    const restriction job = *(restriction *)data;
    uint32_t vertices = 0, entries = 0;
    for (int32_t v = begin; v < end; v++) {
        uint32_t stays = job.rank_below ? first_member(&job, v + 1) > first_member(&job, v)
                                        : job.side[v] == job.which;
        job.rank[v] = 2 * vertices + stays;
        vertices += stays;
        entries += (uint32_t)job.whole.vertex[v].degree & -stays;
    }
    job.chunk[begin / NZ_CHUNK] = (nz_extent){vertices, entries};
}

static void offset_chunk(void *data, int32_t begin, int32_t end)
{
    restriction *job = data;
    uint32_t offset = 2 * (uint32_t)job->chunk[begin / NZ_CHUNK].vertices;
    for (int32_t v = begin; v < end; v++)
        job->rank[v] += offset;
}

static void copy_chunk(void *data, int32_t begin, int32_t end)
{
    const restriction job = *(restriction *)data;
    int32_t at = (int32_t)job.chunk[begin / NZ_CHUNK].entries;
    for (int32_t v = begin; v < end; v++) {
        if (!(job.rank[v] & 1))
            continue;
        nz_vertex vertex = job.whole.vertex[v];
        const int32_t *list = job.whole.adjacent + vertex.first;
        vertex.first = at;
        for (int32_t k = 0; k < vertex.degree; k++) {
            uint32_t rank = job.rank[list[k]];
            job.adjacent[at] = (int32_t)(rank >> 1);
            at += (int32_t)(rank & 1);
        }
        vertex.degree = at - vertex.first;
        if (job.rank_below) {
            vertex.origin = first_member(&job, v);
            vertex.weight = 0;
            for (int32_t u = vertex.origin, last = first_member(&job, v + 1); u < last; u++)
                vertex.weight += job.part_below[u].weight;
        }
        job.vertex[job.rank[v] >> 1] = vertex;
    }
}

static nz_extent rank_vertices(restriction *job)
{
    int32_t n = job->whole.n;
    nz_share_chunks(job->helpers, n, rank_chunk, job);
    nz_extent total = nz_place_chunks(n, job->chunk);
    if (n > NZ_CHUNK)
        nz_share_chunks(job->helpers, n, offset_chunk, job);
    job->rank[n] = 2 * (uint32_t)total.vertices;
    return total;
}

bool nz_inherit(const nz_hierarchy *whole, const uint8_t *side, int which, int helpers,
                nz_arena *home, nz_hierarchy *part)
{
    restriction job = {.side = side, .which = which, .helpers = helpers};
    job.chunk = NZ_NEW(home, nz_extent, nz_chunk_count(whole->level[0].n));
    part->depth = 0;
    for (int l = 0; l < whole->depth; l++) {
        job.whole = whole->level[l];
        job.rank = NZ_NEW(home, uint32_t, (int64_t)job.whole.n + 1);
        if (home->overflow.failed)
            return false;
        nz_extent size = rank_vertices(&job);
        if (l > 0 && size.vertices < NZ_COARSEST)
            break;
        job.vertex = NZ_NEW(home, nz_vertex, size.vertices + 1);
        job.adjacent = NZ_NEW(home, int32_t, size.entries);
        if (home->overflow.failed)
            return false;
        nz_share_chunks(helpers, job.whole.n, copy_chunk, &job);
        job.vertex[size.vertices].origin = l > 0 ? part->level[l - 1].n : 0;
        part->level[part->depth++] = (nz_level){(int32_t)size.vertices, (int32_t)size.entries,
                                                job.vertex, job.adjacent, NULL};
        job.rank_below = job.rank;
        job.part_below = job.vertex;
    }
    return true;
}
