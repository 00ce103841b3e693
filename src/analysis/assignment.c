/* Shortest augmenting paths (Duff and Koster, 2001): from each row that a greedy pass leaves over,
 * Dijkstra's search finds the path of least slack to a free column. */
#include "analysis/assignment.h"

#define UNREACHED INT64_MAX
/* Nearer than any search can come. The columns of a failed search lead to no free one, ever. */
#define DEAD_END (-1)

typedef struct {
    int64_t distance;
    int32_t col;
} candidate;

typedef struct {
    const nz_side *rows, *cols;
    int64_t *distance; /* of each column */
    int32_t *via;      /* the row from which each column was reached */
    int32_t *reached, reached_count;
    int32_t *queue, queued; /* columns whose distance is final, nearest first */
    candidate *heap;        /* the others; those that came nearer since are stale */
    int64_t heap_size;
    candidate goal; /* the nearest free column so far */
} search;

static void push(search *s, candidate item)
{
    int64_t hole = s->heap_size++;
    for (; hole > 0 && s->heap[(hole - 1) / 2].distance > item.distance; hole = (hole - 1) / 2)
        s->heap[hole] = s->heap[(hole - 1) / 2];
    s->heap[hole] = item;
}

static candidate pop(search *s)
{
    candidate *heap = s->heap, top = heap[0], item = heap[--s->heap_size];
    int64_t hole = 0;
    for (int64_t child = 1; child < s->heap_size; hole = child, child = 2 * child + 1) {
        child += heap[child + 1].distance < heap[child].distance;
        if (heap[child].distance >= item.distance)
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = item;
    return top;
}

static void scan_row(search *s, int32_t i, int64_t distance)
{
    const nz_side *rows = s->rows;
    int64_t base = distance - rows->dual[i];
    for (int64_t k = rows->lines.start[i]; k < rows->lines.start[i + 1]; k++) {
        int32_t j = rows->lines.col[k];
        candidate next = {base + rows->cost[k] - s->cols->dual[j], j};
        if (next.distance >= s->goal.distance || next.distance >= s->distance[j] ||
            rows->cost[k] == NZ_NO_ENTRY)
            continue;
        if (s->distance[j] == UNREACHED)
            s->reached[s->reached_count++] = j;
        s->distance[j] = next.distance;
        s->via[j] = i;
        if (s->cols->mate[j] < 0)
            s->goal = next;
        else if (next.distance == distance)
            s->queue[s->queued++] = j;
        else
            push(s, next);
    }
}

static void find_path(search *s, int32_t root)
{
    s->goal = (candidate){UNREACHED, -1};
    s->reached_count = s->queued = 0;
    s->heap_size = 0;
    scan_row(s, root, 0);
    for (int32_t next = 0;; next++) {
        while (next == s->queued && s->heap_size > 0 && s->heap[0].distance < s->goal.distance) {
            candidate nearest = pop(s);
            if (nearest.distance == s->distance[nearest.col])
                s->queue[s->queued++] = nearest.col;
        }
        if (next == s->queued || s->distance[s->queue[next]] >= s->goal.distance)
            return;
        scan_row(s, s->cols->mate[s->queue[next]], s->distance[s->queue[next]]);
    }
}

static bool augment_from(search *s, int32_t root)
{
    find_path(s, root);
    bool found = s->goal.col >= 0;
    for (int32_t k = 0; k < s->reached_count; k++) {
        int32_t j = s->reached[k];
        if (found && s->distance[j] < s->goal.distance) {
            s->cols->dual[j] -= s->goal.distance - s->distance[j];
            s->rows->dual[s->cols->mate[j]] += s->goal.distance - s->distance[j];
        }
        s->distance[j] = found ? UNREACHED : DEAD_END;
    }
    if (!found)
        return false;
    s->rows->dual[root] += s->goal.distance;
    for (int32_t j = s->goal.col; j >= 0;) {
        int32_t i = s->via[j], displaced = s->rows->mate[i];
        s->rows->mate[i] = j;
        s->cols->mate[j] = i;
        j = displaced;
    }
    return true;
}

static bool is_tight(const nz_assignment *p, int32_t i, int64_t k)
{
    return p->rows.cost[k] == p->rows.dual[i] + p->cols.dual[p->rows.lines.col[k]] &&
           p->rows.cost[k] != NZ_NO_ENTRY;
}

/* Each row picks a column without slack, its own if it can, and the first to pick a column gets
 * it. Gives the number of rows that got one. */
static int32_t match_greedily(const nz_assignment *p)
{
    const nz_csr *a = &p->rows.lines;
#pragma omp parallel for num_threads(p->threads)
    for (int32_t i = 0; i < p->n; i++) {
        int32_t pick = -1;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            pick = is_tight(p, i, k) && (pick < 0 || a->col[k] == i) ? a->col[k] : pick;
        p->rows.mate[i] = pick;
        p->cols.mate[i] = pick == i ? i : -1;
    }
    int32_t matched = 0;
    for (int32_t i = 0; i < p->n; i++) {
        int32_t j = p->rows.mate[i];
        if (j >= 0 && (j == i || p->cols.mate[j] < 0)) {
            p->cols.mate[j] = i;
            matched++;
        } else {
            p->rows.mate[i] = -1;
        }
    }
    return matched;
}

nz_status nz_assign(nz_context *ctx, const nz_assignment *p, int32_t *rank)
{
    int32_t n = p->n;
    *rank = match_greedily(p);
    if (*rank == n)
        return NZ_OK;

    nz_status status = NZ_OK;
    nz_pool pool = {0};
    search s = {
        .rows = &p->rows,
        .cols = &p->cols,
        .distance = nz_take(ctx, &pool, n, sizeof *s.distance),
        .via = nz_take(ctx, &pool, n, sizeof *s.via),
        .reached = nz_take(ctx, &pool, n, sizeof *s.reached),
        .queue = nz_take(ctx, &pool, n, sizeof *s.queue),
        .heap = nz_take(ctx, &pool, p->rows.lines.start[n], sizeof *s.heap),
    };
    if (pool.failed)
        TRY(nz_out_of_memory(ctx));
    for (int32_t j = 0; j < n; j++)
        s.distance[j] = UNREACHED;
    int64_t effort = 0;
    for (int32_t i = 0; i < n; i++) {
        if (p->rows.mate[i] >= 0)
            continue;
        *rank += augment_from(&s, i);
        if ((effort += s.reached_count) > 1000000) {
            effort = 0;
            TRY(nz_progress(ctx, "matching", (double)i / n));
        }
    }
done:
    nz_pool_free(&pool);
    return status;
}
