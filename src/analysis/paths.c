#include "analysis/paths.h"

#include "core/scalar.h"

/* A hop without slack goes to the queue, which thus stays in order by itself; the others go to the
 * heap. Among equal entries the search is breadth first. */
typedef struct {
    nz_side from, to;
    nz_paths paths;
    int64_t heap_size;
    int32_t head, tail;
} search;

static void push(search *s, nz_path item)
{
    nz_path *heap = s->paths.heap;
    int64_t hole = s->heap_size++;
    for (; hole > 0 && nz_is_shorter(item, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = item;
}

static nz_path pop(search *s)
{
    nz_path *heap = s->paths.heap, top = heap[0], item = heap[--s->heap_size];
    int64_t hole = 0;
    for (int64_t child = 1; child < s->heap_size; hole = child, child = 2 * child + 1) {
        child += nz_is_shorter(heap[child + 1], heap[child]);
        if (!nz_is_shorter(heap[child], item))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = item;
    return top;
}

static inline void extend(search *s, nz_path path, int32_t line)
{
    const nz_side *from = &s->from;
    int64_t base = path.slack - from->dual[line];
    for (int64_t k = from->lines.start[line]; k < from->lines.start[line + 1]; k++) {
        int32_t end = from->lines.col[k];
        nz_path next = {base + from->cost[k] - s->to.dual[end], path.hops + 1, end};
        if (from->cost[k] == NZ_NO_ENTRY || !nz_is_shorter(next, s->paths.best[end]))
            continue;
        s->paths.best[end] = next;
        if (next.slack == path.slack)
            s->paths.queue[s->tail++] = next;
        else
            push(s, next);
    }
}

/* In a shuffled matrix each of a line's loads misses the cache and depends on the one before, so
 * they are asked for in stages as the line moves up the queue. */
static inline void look_ahead(const search *s)
{
    enum { STAGE = 4 };
    if (s->tail - s->head <= 4 * STAGE)
        return;
    const nz_path *next = s->paths.queue + s->head;
    const int32_t *mate = s->to.mate;
    const nz_csr *lines = &s->from.lines;
    __builtin_prefetch(&mate[next[4 * STAGE].line]);
    int32_t far = NZ_MAX(mate[next[3 * STAGE].line], 0);
    __builtin_prefetch(&lines->start[far]);
    __builtin_prefetch(&s->from.dual[far]);
    int64_t first = lines->start[NZ_MAX(mate[next[2 * STAGE].line], 0)];
    __builtin_prefetch(&lines->col[first]);
    __builtin_prefetch(&s->from.cost[first]);
    int32_t near = NZ_MAX(mate[next[STAGE].line], 0);
    for (int64_t k = lines->start[near]; k < lines->start[near + 1]; k++) {
        __builtin_prefetch(&s->to.dual[lines->col[k]]);
        __builtin_prefetch(&s->paths.best[lines->col[k]]);
    }
}

int64_t nz_shorten_paths(const nz_side *from, const nz_side *to, const nz_paths *paths)
{
    search s = {*from, *to, .paths = *paths};
    int32_t n = from->lines.rows;
    for (int32_t line = 0; line < n; line++) {
        nz_path given = paths->best[line];
        if (given.slack == 0)
            paths->queue[s.tail++] = given;
        else if (given.slack != NZ_UNREACHED)
            push(&s, given);
    }
    for (int32_t line = 0; line < n; line++)
        if (from->mate[line] < 0)
            extend(&s, (nz_path){0, 0, -1}, line);

    int64_t farthest = 0;
    while (s.head < s.tail || s.heap_size > 0) {
        bool queued = s.head < s.tail &&
                      (s.heap_size == 0 || !nz_is_shorter(paths->heap[0], paths->queue[s.head]));
        if (queued)
            look_ahead(&s);
        nz_path path = queued ? paths->queue[s.head++] : pop(&s);
        if (nz_is_shorter(paths->best[path.line], path) || to->mate[path.line] < 0)
            continue;
        farthest = path.slack;
        extend(&s, path, to->mate[path.line]);
    }
    return farthest;
}
