/* Shortest augmenting paths (Duff and Koster, 2001): from each row that a first pass leaves over,
 * Dijkstra's search finds the path of least slack to a free column.
 *
 * In a symmetric matrix row i and column i are one vertex with one dual, and a vertex is matched in
 * a pair or in an odd cycle, of which a diagonal entry is the shortest. A search may then also end
 * by breaking such a cycle or by closing one, so it stays short even where ties abound. */
#include "analysis/assignment.h"

#include "core/scalar.h"

#define UNREACHED INT64_MAX
/* Nearer than any search can come. The columns of a failed search lead to no free one, ever. */
#define DEAD_END (-1)

typedef struct {
    int64_t distance;
    int32_t col;
} candidate;

typedef struct {
    nz_side rows, cols; /* the same if the matrix is symmetric */
    bool symmetric;     /* then duals count half units, which keeps all distances whole */
    int64_t *distance;  /* of each column */
    int32_t *via;       /* the row from which each column was reached */
    bool *scanned;      /* rows of this search; NULL unless symmetric */
    int32_t *reached, reached_count;
    int32_t *queue, queued; /* columns whose distance is final, nearest first */
    candidate *heap;        /* the others; those that came nearer since are stale */
    int64_t heap_size;
    int32_t root;   /* the free row */
    candidate goal; /* the best end so far */
    int32_t goal_row;
} search;

/* A column that is no farther than the row being scanned is final at once. */
static void push(search *s, candidate item, int64_t now)
{
    if (item.distance == now) {
        s->queue[s->queued++] = item.col;
        return;
    }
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

static bool ends_a_path(const search *s, int32_t j)
{
    int32_t mate = s->cols.mate[j];
    return mate < 0 || (s->symmetric && (mate == j || s->cols.mate[mate] != j));
}

static int64_t row_distance(const search *s, int32_t i)
{
    return s->rows.mate[i] < 0 ? 0 : s->distance[s->rows.mate[i]];
}

/* Column j has come nearer, by way of row i. */
static void reach(search *s, int32_t i, candidate next, int64_t now)
{
    int32_t j = next.col;
    if (s->distance[j] == UNREACHED)
        s->reached[s->reached_count++] = j;
    s->distance[j] = next.distance;
    s->via[j] = i;
    push(s, next, now);
}

/* Most entries are dismissed by one test. A column that ends a path stays UNREACHED. */
static inline void scan_entries(search *s, int32_t i, bool symmetric)
{
    const int32_t *col = s->rows.lines.col;
    const int16_t *cost = s->rows.cost;
    const int64_t *dual = s->cols.dual, *known = s->distance;
    int64_t distance = row_distance(s, i), base = distance - s->rows.dual[i];
    for (int64_t k = s->rows.lines.start[i], end = s->rows.lines.start[i + 1]; k < end; k++) {
        int32_t j = col[k];
        candidate next = {base + (int64_t)(symmetric ? 2 : 1) * cost[k] - dual[j], j};
        int64_t bound = NZ_MIN(s->goal.distance, known[j]);
        bool closes_cycle = symmetric && s->scanned[j];
        if (closes_cycle) { /* both duals rise, so the slack goes twice as fast */
            next.distance = (next.distance + row_distance(s, j)) / 2;
            bound = s->goal.distance;
        }
        if (next.distance >= bound || cost[k] == NZ_NO_ENTRY)
            continue;
        if (closes_cycle || ends_a_path(s, j)) {
            s->goal = next;
            s->goal_row = i;
        } else {
            reach(s, i, next, distance);
        }
    }
}

static void scan_row(search *s, int32_t i)
{
    if (s->symmetric) {
        s->scanned[i] = true;
        scan_entries(s, i, true);
    } else {
        scan_entries(s, i, false);
    }
}

static void find_path(search *s)
{
    s->goal = (candidate){UNREACHED, -1};
    s->reached_count = s->queued = 0;
    s->heap_size = 0;
    scan_row(s, s->root);
    for (int32_t next = 0;; next++) {
        while (next == s->queued && s->heap_size > 0 && s->heap[0].distance < s->goal.distance) {
            candidate nearest = pop(s);
            if (nearest.distance == s->distance[nearest.col])
                s->queue[s->queued++] = nearest.col;
        }
        if (next == s->queued || s->distance[s->queue[next]] >= s->goal.distance)
            return;
        scan_row(s, s->cols.mate[s->queue[next]]);
    }
}

/* Takes all slack from the path that was found, and makes the columns ready for the next search. */
static void update_duals(search *s, bool found)
{
    if (found)
        s->rows.dual[s->root] += s->goal.distance;
    if (s->symmetric)
        s->scanned[s->root] = false;
    for (int32_t k = 0; k < s->reached_count; k++) {
        int32_t j = s->reached[k], i = s->cols.mate[j];
        if (found && s->distance[j] < s->goal.distance) {
            s->cols.dual[j] -= s->goal.distance - s->distance[j];
            s->rows.dual[i] += s->goal.distance - s->distance[j];
        }
        if (s->symmetric)
            s->scanned[i] = false;
        s->distance[j] = found ? UNREACHED : DEAD_END;
    }
}

/* Gives column j to the row that reached it, and so on back to the root. */
static void shift_along_path(const search *s, int32_t j)
{
    while (j >= 0) {
        int32_t i = s->via[j], displaced = s->rows.mate[i];
        s->rows.mate[i] = j;
        s->cols.mate[j] = i;
        j = displaced;
    }
}

/* Pairs off the rest of j's odd cycle. */
static void break_cycle(int32_t *mate, int32_t j)
{
    for (int32_t i = mate[j]; i != j;) {
        int32_t after = mate[mate[i]];
        mate[mate[i]] = i;
        i = after;
    }
}

static int32_t parent_row(const search *s, int32_t i)
{
    return s->rows.mate[i] < 0 ? -1 : s->via[s->rows.mate[i]];
}

/* The last row that the paths to rows i and j share. */
static int32_t fork_of(const search *s, int32_t i, int32_t j)
{
    for (int32_t up = i; up >= 0; up = parent_row(s, up))
        s->scanned[up] = true;
    while (!s->scanned[j])
        j = parent_row(s, j);
    for (int32_t up = i; up >= 0; up = parent_row(s, up))
        s->scanned[up] = false;
    return j;
}

/* Frees the fork, and makes a cycle from there down to i, across to j and up again. */
static void close_cycle(const search *s, int32_t i, int32_t j)
{
    int32_t *mate = s->rows.mate, fork = fork_of(s, i, j);
    shift_along_path(s, mate[fork]);
    for (int32_t up = j; up != fork;) {
        int32_t between = mate[up];
        up = mate[between] = s->via[between];
    }
    for (int32_t next = j;; i = s->via[next]) {
        int32_t between = mate[i];
        mate[i] = next;
        if (i == fork)
            return;
        next = between;
    }
}

static void augment_from(search *s, int32_t root)
{
    s->root = root;
    find_path(s);
    int32_t j = s->goal.col;
    bool closes_cycle = j >= 0 && s->symmetric && s->scanned[j];
    update_duals(s, j >= 0);
    if (closes_cycle) {
        close_cycle(s, s->goal_row, j);
    } else if (j >= 0) {
        if (s->cols.mate[j] >= 0)
            break_cycle(s->cols.mate, j);
        s->via[j] = s->goal_row;
        shift_along_path(s, j);
    }
}

/* In a mesh's own order each search would rob the next of its near columns, and they would grow
 * ever longer. */
static void shuffle(int32_t *rows, int32_t count)
{
    uint64_t random = 0;
    for (int32_t k = 1; k < count; k++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        int32_t other = (int32_t)((random >> 32) * (uint64_t)(k + 1) >> 32), row = rows[k];
        rows[k] = rows[other];
        rows[other] = row;
    }
}

/* As a rule, the searches reach about n columns in all for each halving of the free rows. Among
 * many nearly equal entries, though, one after another crosses the same plain, and they would take
 * quadratic time. */
static nz_status search_within_budget(nz_context *ctx, const nz_assignment *p, search *s,
                                      int32_t *roots, bool *complete)
{
    int32_t count = 0;
    for (int32_t i = 0; i < p->n; i++) {
        roots[count] = i;
        count += s->rows.mate[i] < 0;
    }
    shuffle(roots, count);
    int64_t budget = 2 * (int64_t)p->n + (1 << 15), effort = 0;
    for (int32_t half = count / 2; count > 0 && effort < budget;) {
        int32_t root = roots[--count];
        if (s->rows.mate[root] < 0) {
            augment_from(s, root);
            effort += s->reached_count;
        }
        if (count == half) {
            half /= 2;
            effort = 0;
            RETURN_IF_FAILED(nz_progress(ctx, "matching", 1 - (double)count / p->n));
        }
    }
    *complete = count == 0;
    return NZ_OK;
}

/* Turns the result for the vertices of a symmetric matrix into one for its rows and columns. */
static void restore_sides(void *job, nz_part vertices)
{
    const nz_assignment *p = job;
    for (int32_t i = vertices.begin; i < vertices.end; i++) {
        int32_t mate = p->rows.mate[i];
        p->cols.dual[i] = p->rows.dual[i] >>= 1;
        p->cols.mate[mate < 0 ? i : mate] = mate < 0 ? -1 : i;
    }
}

static nz_status search_exactly(nz_context *ctx, const nz_assignment *p, bool *complete)
{
    nz_status status;
    nz_pool pool = {0};
    int32_t n = p->n, *roots = nz_take(ctx, &pool, n, sizeof *roots);
    search s = {
        .rows = p->rows,
        .cols = p->symmetric ? p->rows : p->cols,
        .symmetric = p->symmetric,
        .distance = nz_take(ctx, &pool, n, sizeof *s.distance),
        .via = nz_take(ctx, &pool, n, sizeof *s.via),
        .scanned = p->symmetric ? nz_take_zero(ctx, &pool, n, sizeof *s.scanned) : NULL,
        .reached = nz_take(ctx, &pool, n, sizeof *s.reached),
        .queue = nz_take(ctx, &pool, n, sizeof *s.queue),
        .heap = nz_take(ctx, &pool, p->rows.lines.start[n], sizeof *s.heap),
    };
    if (pool.failed)
        TRY(nz_out_of_memory(ctx));
    for (int32_t j = 0; j < n; j++)
        s.distance[j] = UNREACHED;
    TRY(search_within_budget(ctx, p, &s, roots, complete));
    if (p->symmetric)
        nz_for_lines(p, restore_sides, p);
done:
    nz_pool_free(&pool);
    return status;
}

nz_status nz_assign(nz_context *ctx, const nz_assignment *p, int32_t *rank)
{
    bool complete = false;
    nz_match_greedily(p);
    RETURN_IF_FAILED(search_exactly(ctx, p, &complete));
    if (!complete)
        RETURN_IF_FAILED(nz_match_by_auction(ctx, p));
    *rank = nz_count_matched(p);
    return NZ_OK;
}
