/* One-sided Fiduccia-Mattheyses refinement, after Ashcraft and Liu and after Karypis and Kumar. A
 * move takes a vertex from the separator to one side, and pulls its neighbours on the other side
 * in. A pass moves to one side only, so no vertex moves twice and no move ever gets dearer. */
#include "ordering/dissection/refine.h"

#include <math.h>
#include <string.h>

enum {
    BUCKETS = 64,
    BUCKETS_PER_VERTEX = 8, /* of mean weight */
    MAX_PASSES = 4,
    MIN_PATIENCE = 5, /* moves without gain, beyond the separator's size */
    MAX_PATIENCE = 1000,
};

typedef struct {
    int32_t vertex, next;
} queue_entry;

/* Stacks of moves by rounded loss. A move that gets cheaper is pushed again, and its older entries
 * surface only after it was made. */
typedef struct {
    queue_entry *entry;
    int32_t used, capacity;
    float scale;
    uint64_t occupied;
    int32_t top[BUCKETS];
} move_queue;

typedef struct {
    nz_level graph;
    nz_cut cut; /* its list only grows, and so holds moved vertices too */
    int to, from;
    int32_t *loss; /* the weight that moving a separator vertex would add to the separator */
    int32_t *moved, moves;
    move_queue queue;
    nz_cut *best; /* shares the arrays of `cut`, and is reached after `best_moves` */
    int32_t best_moves;
    double best_cost;
} pass;

/* A full queue drops the move, which only ends the pass sooner. */
static inline void push(move_queue *queue, int32_t v, int32_t loss)
{
    if (queue->used == queue->capacity)
        return;
    int64_t key = (int64_t)((float)loss * queue->scale + (0.25F * BUCKETS + 0.5F));
    int bucket = (int)NZ_MAX(0, NZ_MIN(key, BUCKETS - 1));
    queue->entry[queue->used] = (queue_entry){v, queue->top[bucket]};
    queue->top[bucket] = queue->used++;
    queue->occupied |= (uint64_t)1 << bucket;
}

/* The cheapest move, or -1. */
static inline int32_t pop(move_queue *queue, const uint8_t *side)
{
    while (queue->occupied) {
        int bucket = __builtin_ctzll(queue->occupied);
        queue_entry entry = queue->entry[queue->top[bucket]];
        queue->top[bucket] = entry.next;
        queue->occupied ^= (uint64_t)(entry.next < 0) << bucket;
        if (side[entry.vertex] == NZ_SEPARATOR)
            return entry.vertex;
    }
    return -1;
}

static bool prepare(pass *p, const nz_level *graph, nz_arena *arena, nz_cut *cut)
{
    p->graph = *graph;
    p->best = cut;
    p->loss = NZ_NEW(arena, int32_t, graph->n);
    p->moved = NZ_NEW(arena, int32_t, graph->n);
    p->queue.capacity = graph->n + NZ_MIN(graph->entries, 16 * MAX_PATIENCE);
    p->queue.entry = NZ_NEW(arena, queue_entry, p->queue.capacity);
    p->queue.scale = (float)(BUCKETS_PER_VERTEX * (graph->n / nz_total_weight(cut->weight)));
    return !arena->overflow.failed;
}

static void start_pass(pass *p, int to)
{
    p->cut = *p->best;
    p->to = to;
    p->from = !to;
    p->moves = p->best_moves = p->queue.used = 0;
    p->best_cost = nz_cut_cost(p->cut.weight);
    p->queue.occupied = 0;
    memset(p->queue.top, -1, sizeof p->queue.top);
    const nz_vertex *vertex = p->graph.vertex;
    for (int32_t k = 0; k < p->cut.size; k++) {
        int32_t v = p->cut.separator[k], loss = -vertex[v].weight;
        const int32_t *list = nz_neighbours(&p->graph, v);
        for (int32_t j = 0; j < vertex[v].degree; j++)
            loss += vertex[list[j]].weight & -(p->cut.side[list[j]] == !to);
        p->loss[v] = loss;
        push(&p->queue, v, loss);
    }
}

static inline void pull(pass *p, int32_t u)
{
    uint8_t *side = p->cut.side;
    const nz_vertex *vertex = p->graph.vertex;
    nz_vertex own = vertex[u];
    int from = p->from;
    side[u] = NZ_SEPARATOR;
    p->cut.separator[p->cut.size++] = u;
    p->cut.weight[from] -= own.weight;
    p->cut.weight[NZ_SEPARATOR] += own.weight;
    int32_t loss = -own.weight;
    const int32_t *list = p->graph.adjacent + own.first;
    for (int32_t k = 0; k < own.degree; k++) {
        int32_t x = list[k];
        loss += vertex[x].weight & -(side[x] == from);
        if (side[x] == NZ_SEPARATOR)
            push(&p->queue, x, p->loss[x] -= own.weight);
    }
    p->loss[u] = loss;
    push(&p->queue, u, loss);
}

static inline void move(pass *p, int32_t v)
{
    nz_vertex own = p->graph.vertex[v];
    p->cut.side[v] = (uint8_t)p->to;
    p->cut.weight[p->to] += own.weight;
    p->cut.weight[NZ_SEPARATOR] -= own.weight;
    p->moved[p->moves++] = v;
    const int32_t *list = p->graph.adjacent + own.first;
    for (int32_t k = 0; k < own.degree && p->loss[v] != -own.weight; k++)
        if (p->cut.side[list[k]] == p->from)
            pull(p, list[k]);

    double cost = nz_cut_cost(p->cut.weight);
    if (cost < p->best_cost) {
        *p->best = p->cut;
        p->best_moves = p->moves;
        p->best_cost = cost;
    }
}

/* Takes back what came after the best cut. */
static void finish_pass(const pass *p)
{
    nz_cut *best = p->best;
    uint8_t *side = best->side;
    for (int32_t k = p->best_moves; k < p->moves; k++)
        side[p->moved[k]] = NZ_SEPARATOR;
    for (int32_t k = best->size; k < p->cut.size; k++)
        side[best->separator[k]] = (uint8_t)p->from;
    int32_t size = 0;
    for (int32_t k = 0; k < best->size; k++) {
        best->separator[size] = best->separator[k];
        size += side[best->separator[k]] == NZ_SEPARATOR;
    }
    best->size = size;
}

bool nz_grow_cut(const nz_level *graph, int32_t seed, const nz_arena *arena, nz_cut *cut)
{
    memset(cut->side, 1, (size_t)graph->n);
    *cut = (nz_cut){.side = cut->side, .separator = cut->separator};
    for (int32_t v = 0; v < graph->n; v++)
        cut->weight[1] += graph->vertex[v].weight;
    nz_arena scratch = nz_arena_borrow(arena);
    pass p;
    if (prepare(&p, graph, &scratch, cut)) {
        start_pass(&p, 0);
        p.queue.capacity = 0; /* moves come in the order of the list */
        p.best_cost = INFINITY;
        while (p.cut.weight[0] < 1.5 * p.cut.weight[1]) {
            if (p.moves == p.cut.size) { /* a component is used up */
                while (cut->side[seed] != 1)
                    seed = (seed + 1) % graph->n;
                pull(&p, seed);
            }
            move(&p, cut->separator[p.moves]);
        }
        finish_pass(&p);
    }
    return nz_arena_close(&scratch);
}

/* Whether it found a better cut. */
static bool run_pass(pass *p, int to)
{
    start_pass(p, to);
    int32_t patience = NZ_MIN(MIN_PATIENCE + p->cut.size, MAX_PATIENCE);
    while (p->moves - p->best_moves < patience && p->cut.weight[to] / 3 <= p->cut.weight[!to]) {
        int32_t v = pop(&p->queue, p->cut.side);
        if (v < 0)
            break;
        move(p, v);
    }
    finish_pass(p);
    return p->best_moves > 0;
}

bool nz_refine_cut(const nz_level *graph, const nz_arena *arena, nz_cut *cut)
{
    nz_arena scratch = nz_arena_borrow(arena);
    pass p;
    if (prepare(&p, graph, &scratch, cut)) {
        int to = cut->weight[1] < cut->weight[0];
        run_pass(&p, to);
        for (int k = 1; k < MAX_PASSES && run_pass(&p, to = !to);)
            k++;
    }
    return nz_arena_close(&scratch);
}
