/* One-sided Fiduccia-Mattheyses refinement, after Ashcraft and Liu and after Karypis and Kumar. A
 * move takes a vertex from the separator to one side, and pulls its neighbours on the other side
 * in. A pass moves to one side only, so no vertex moves twice and no move ever gets dearer. */
#include "ordering/refine.h"

#include <math.h>
#include <string.h>

enum { BUCKETS = 64 };

typedef struct nz_queue_entry {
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
    const nz_vertex *vertex;
    const int32_t *adjacent;
    nz_cut cut;
    int to, from;
    int32_t *loss; /* the weight that moving a separator vertex would add to the separator */
    int32_t *moved, moves;
    move_queue queue;
} pass;

double nz_cut_cost(const int32_t weight[3])
{
    double light = NZ_MIN(weight[0], weight[1]), heavy = NZ_MAX(weight[0], weight[1]);
    double total = light + heavy + weight[NZ_SEPARATOR];
    double excess = heavy - 0.7 * total;
    double sum = light + heavy;
    double size = weight[NZ_SEPARATOR] + 0.01 + (excess > 0 ? excess : 0);
    return size / ((light + 0.5) * (heavy + 0.5) + 0 * sum * sum);
}

nz_cut nz_cut_create(const nz_level *graph, nz_arena *arena)
{
    return (nz_cut){.side = NZ_NEW(arena, uint8_t, (int64_t)graph->n + NZ_MAX_MEMBERS),
                    .separator = NZ_NEW(arena, int32_t, graph->n)};
}

nz_refiner nz_refiner_create(const nz_level *graph, nz_arena *arena)
{
    int32_t capacity = graph->n + NZ_MIN(graph->entries, 16384);
    return (nz_refiner){NZ_NEW(arena, int32_t, graph->n), NZ_NEW(arena, int32_t, graph->n),
                        NZ_NEW(arena, queue_entry, capacity), capacity};
}

/* A full queue drops the move, which only ends the pass sooner. */
static inline void push(move_queue *queue, int32_t v, int32_t loss)
{
    if (queue->used == queue->capacity)
        return;
    int64_t key = (int64_t)((float)loss * queue->scale + (BUCKETS / 4 + 0.5F));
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

static void start_pass(pass *p, const nz_level *graph, const nz_refiner *refiner, const nz_cut *cut,
                       int to)
{
    float total = (float)(cut->weight[0] + cut->weight[1] + cut->weight[NZ_SEPARATOR]);
    *p = (pass){graph->vertex,
                graph->adjacent,
                *cut,
                to,
                !to,
                refiner->loss,
                refiner->moved,
                0,
                {refiner->entry, 0, refiner->capacity, (float)6 * (float)graph->n / total, 0, {0}}};
    memset(p->queue.top, -1, sizeof p->queue.top);
    const uint8_t *side = cut->side;
    for (int32_t k = 0; k < cut->size; k++) {
        int32_t v = cut->separator[k], loss = -graph->vertex[v].weight;
        const int32_t *list = nz_neighbours(graph, v);
        for (int32_t j = 0; j < graph->vertex[v].degree; j++)
            loss += graph->vertex[list[j]].weight & -(side[list[j]] == !to);
        p->loss[v] = loss;
        push(&p->queue, v, loss);
    }
}

static inline void pull(pass *p, int32_t u)
{
    uint8_t *side = p->cut.side;
    const nz_vertex *vertex = p->vertex;
    nz_vertex own = vertex[u];
    int from = p->from;
    side[u] = NZ_SEPARATOR;
    p->cut.separator[p->cut.size++] = u;
    p->cut.weight[from] -= own.weight;
    p->cut.weight[NZ_SEPARATOR] += own.weight;
    int32_t loss = -own.weight;
    const int32_t *list = p->adjacent + own.first;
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
    nz_vertex own = p->vertex[v];
    p->cut.side[v] = (uint8_t)p->to;
    p->cut.weight[p->to] += own.weight;
    p->cut.weight[NZ_SEPARATOR] -= own.weight;
    p->moved[p->moves++] = v;
    if (p->loss[v] == -own.weight)
        return;
    const int32_t *list = p->adjacent + own.first;
    for (int32_t k = 0; k < own.degree; k++)
        if (p->cut.side[list[k]] == p->from)
            pull(p, list[k]);
}

/* Goes back to `best`, which the pass reached after `moves` moves. */
static void finish_pass(const pass *p, int32_t moves, nz_cut *best)
{
    uint8_t *side = best->side;
    for (int32_t k = moves; k < p->moves; k++)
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

static bool overfull(const pass *p)
{
    return p->cut.weight[p->to] > 3 * (int64_t)p->cut.weight[p->from];
}

void nz_grow_cut(const nz_level *graph, int32_t seed, const nz_refiner *refiner, nz_cut *cut)
{
    memset(cut->side, 1, (size_t)graph->n);
    *cut = (nz_cut){.side = cut->side, .separator = cut->separator};
    for (int32_t v = 0; v < graph->n; v++)
        cut->weight[1] += graph->vertex[v].weight;
    pass p;
    start_pass(&p, graph, refiner, cut, 0);
    double least = INFINITY;
    int32_t best_moves = 0;
    bool bfs = 0 == 1 || (0 == 2 && seed & 1);
    while (p.cut.weight[0] < 1.5 * p.cut.weight[1]) {
        int32_t v =
            bfs ? (p.moves < p.cut.size ? p.cut.separator[p.moves] : -1) : pop(&p.queue, cut->side);
        if (v < 0) { /* a component is used up */
            while (cut->side[seed] != 1)
                seed = seed + 1 < graph->n ? seed + 1 : 0;
            pull(&p, v = seed);
        }
        move(&p, v);
        double cost = nz_cut_cost(p.cut.weight);
        if (cost < least)
            least = cost, best_moves = p.moves, *cut = p.cut;
    }
    finish_pass(&p, best_moves, cut);
}

/* Whether it found a better cut. */
static bool run_pass(const nz_level *graph, const nz_refiner *refiner, int to, nz_cut *cut)
{
    int32_t patience = (int32_t)NZ_MIN(5 + 1 * cut->size, 400);
    pass p;
    start_pass(&p, graph, refiner, cut, to);
    double least = nz_cut_cost(cut->weight);
    int32_t best_moves = 0, v;
    while (p.moves - best_moves < patience && !overfull(&p) &&
           (v = pop(&p.queue, cut->side)) >= 0) {
        move(&p, v);
        double cost = nz_cut_cost(p.cut.weight);
        if (cost < least)
            least = cost, best_moves = p.moves, *cut = p.cut;
    }
    finish_pass(&p, best_moves, cut);
    return best_moves > 0;
}

void nz_refine_cut(const nz_level *graph, const nz_refiner *refiner, nz_cut *cut)
{
    int to = cut->weight[1] < cut->weight[0];
    for (int k = 0, idle = 0; k < 10 && idle < 1; k++, to = !to) {
        double before = nz_cut_cost(cut->weight);
        run_pass(graph, refiner, to, cut);
        idle = k == 0 || nz_cut_cost(cut->weight) < before * (1 - 0.001) ? 0 : idle + 1;
    }
}
