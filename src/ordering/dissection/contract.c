#include "ordering/dissection/contract.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
    const nz_context *ctx;
    nz_level fine;
    nz_contraction how;
    nz_extent *chunk;
    int32_t *image; /* of each fine vertex; -1 if it leaves */
    nz_vertex *vertex;
    int32_t *adjacent, *strength;
    atomic_int entries;
    atomic_bool failed;
} contraction;

/* Writes lists without repeats. The hash table holds positions in `adjacent`; those before the
 * current list count as empty, so it is never cleared. */
typedef struct {
    int32_t *table;
    int bits;
    int32_t *adjacent, *strength;
    int32_t begin, end;
} list_writer;

static int32_t follower(const contraction *job, int32_t v)
{
    return job->how.next ? job->how.next[v] : -1;
}

/* The most entries that the group of `leader` can write, with one for itself. */
static int64_t room_for(const contraction *job, int32_t leader)
{
    int64_t room = 1;
    for (int32_t v = leader; v >= 0; v = follower(job, v))
        room += job->fine.vertex[v].degree;
    if (job->how.eliminate) {
        const int32_t *list = nz_neighbours(&job->fine, leader);
        for (int32_t k = 0; k < job->fine.vertex[leader].degree; k++)
            room += (job->how.role[list[k]] == NZ_LEAVES) * (job->fine.vertex[list[k]].degree - 2);
    }
    return room;
}

static void measure_chunk(void *data, int32_t begin, int32_t end)
{
    contraction *job = data;
    nz_extent size = {0};
    for (int32_t v = begin; v < end; v++) {
        if (job->how.role[v] == NZ_LEADS) {
            int64_t room = room_for(job, v);
            job->image[v] = (int32_t)NZ_MIN(room, INT32_MAX);
            size.vertices++;
            size.entries += room;
        }
    }
    job->chunk[begin / NZ_CHUNK] = size;
}

/* Leaves each group's room in its degree. */
static void number_chunk(void *data, int32_t begin, int32_t end)
{
    contraction *job = data;
    int32_t c = (int32_t)job->chunk[begin / NZ_CHUNK].vertices;
    for (int32_t leader = begin; leader < end; leader++) {
        if (job->how.role[leader] == NZ_LEAVES)
            job->image[leader] = -1;
        if (job->how.role[leader] != NZ_LEADS)
            continue;
        nz_vertex group = {.degree = job->image[leader], .origin = leader};
        for (int32_t v = leader; v >= 0; v = follower(job, v)) {
            job->image[v] = c;
            group.weight += job->fine.vertex[v].weight;
        }
        job->vertex[c++] = group;
    }
}

/* Whether an entry is new is unpredictable, so only a collision takes a branch. */
static inline void add_entry(list_writer *out, int32_t c, int32_t strength)
{
    uint32_t slot = (uint32_t)c * 0x9E3779B1U >> (32 - out->bits);
    int32_t at;
    out->adjacent[out->end] = c;
    for (;; slot = (slot + 1) & ((1U << out->bits) - 1)) {
        at = out->table[slot];
        at = at < out->begin ? out->end : at;
        if (out->adjacent[at] == c)
            break;
    }
    out->table[slot] = at;
    if (out->strength) {
        out->strength[out->end] = 0;
        out->strength[at] += strength;
    }
    out->end += at == out->end;
}

static inline void add_neighbours(const contraction *job, int32_t v, list_writer *out)
{
    const nz_level fine = job->fine;
    const int32_t *image = job->image;
    int32_t first = fine.vertex[v].first, last = first + fine.vertex[v].degree;
    for (int32_t p = first; p < last; p++) {
        int32_t u = fine.adjacent[p];
        if (image[u] >= 0) {
            add_entry(out, image[u], fine.strength ? fine.strength[p] : 1);
        } else if (job->how.eliminate) {
            const int32_t *beyond = nz_neighbours(&fine, u);
            for (int32_t k = 0; k < fine.vertex[u].degree; k++)
                add_entry(out, image[beyond[k]], 1);
        }
    }
}

/* A list starts with its own vertex, which swallows the inner edges and then becomes a gap. */
static void write_lists(contraction *job, int32_t begin, int32_t end, list_writer out)
{
    memset(out.table, -1, sizeof *out.table << out.bits);
    int32_t gaps = out.end + (end - begin);
    for (int32_t c = begin; c < end; c++) {
        out.begin = out.end;
        add_entry(&out, c, 0);
        for (int32_t v = job->vertex[c].origin; v >= 0; v = follower(job, v))
            add_neighbours(job, v, &out);
        job->vertex[c].first = out.begin + 1;
        job->vertex[c].degree = out.end - out.begin - 1;
    }
    job->entries += out.end - gaps;
}

static void connect_chunk(void *data, int32_t fine_begin, int32_t fine_end)
{
    enum { STACK_BITS = 11 };
    (void)fine_end;
    contraction *job = data;
    const nz_extent *place = &job->chunk[fine_begin / NZ_CHUNK];
    int32_t begin = (int32_t)place[0].vertices, end = (int32_t)place[1].vertices;

    int32_t table[1 << STACK_BITS];
    list_writer out = {table, STACK_BITS, job->adjacent, job->strength, 0, (int32_t)place->entries};
    for (int32_t c = begin; c < end; c++)
        while (out.bits < 31 && job->vertex[c].degree > 1 << (out.bits - 1))
            out.bits++;
    if (out.bits > STACK_BITS)
        out.table = nz_alloc(job->ctx, (int64_t)1 << out.bits, sizeof *out.table);
    if (out.table)
        write_lists(job, begin, end, out);
    else
        job->failed = true;
    if (out.table != table)
        nz_free(out.table);
}

bool nz_contract(const nz_level *fine, const nz_contraction *how, nz_destination to,
                 nz_level *coarse)
{
    int32_t chunks = nz_chunk_count(fine->n);
    contraction job = {.ctx = to.rest->ctx, .fine = *fine, .how = *how};
    job.chunk = NZ_NEW(to.rest, nz_extent, chunks + 1);
    job.image = NZ_NEW(to.rest, int32_t, fine->n);
    if (to.rest->overflow.failed)
        return false;
    nz_for_chunks(fine->n, measure_chunk, &job);
    nz_extent total = job.chunk[chunks] = nz_place_chunks(fine->n, job.chunk);

    /* Each chunk's writer looks one entry past its last. */
    for (int32_t c = 0; c < chunks; c++)
        job.chunk[c].entries += c;
    job.vertex = NZ_NEW(to.vertices, nz_vertex, total.vertices);
    job.adjacent = NZ_NEW(to.lists, int32_t, total.entries + chunks);
    job.strength = how->add_strengths ? NZ_NEW(to.rest, int32_t, total.entries + chunks) : NULL;
    if (to.vertices->overflow.failed || to.lists->overflow.failed || to.rest->overflow.failed)
        return false;
    nz_for_chunks(fine->n, number_chunk, &job);
    nz_for_chunks(fine->n, connect_chunk, &job);

    *coarse =
        (nz_level){(int32_t)total.vertices, job.entries, job.vertex, job.adjacent, job.strength};
    return !job.failed;
}
