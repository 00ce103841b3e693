/* A first matching, among the entries that have no slack. */
#include "analysis/assignment.h"

#include <string.h>

static bool is_tight(const nz_assignment *p, int32_t i, int64_t k)
{
    return p->rows.cost[k] == p->rows.dual[i] + p->cols.dual[p->rows.lines.col[k]] &&
           p->rows.cost[k] != NZ_NO_ENTRY;
}

/* Each row picks a column without slack, its own if it can. Symmetric picks go to cols.mate. */
static void pick_columns(void *job, nz_part rows)
{
    const nz_assignment *p = job;
    const nz_csr *a = &p->rows.lines;
    int32_t *picks = p->symmetric ? p->cols.mate : p->rows.mate;
    for (int32_t i = rows.begin; i < rows.end; i++) {
        int32_t pick = -1;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            pick = is_tight(p, i, k) && (pick < 0 || a->col[k] == i) ? a->col[k] : pick;
        picks[i] = pick;
    }
}

/* A column goes to its own row, or else to the first that picked it. */
static void grant_picks(const nz_assignment *p)
{
    int32_t *row_mate = p->rows.mate, *col_mate = p->cols.mate;
    for (int32_t j = 0; j < p->n; j++)
        col_mate[j] = row_mate[j] == j ? j : -1;
    for (int32_t i = 0; i < p->n; i++) {
        int32_t j = row_mate[i];
        if (j >= 0 && col_mate[j] < 0)
            col_mate[j] = i;
        else if (j != i)
            row_mate[i] = -1;
    }
}

/* Picks that are mutual have no slack under the mean of the two sides' duals either. */
static void grant_mutual_picks(void *job, nz_part vertices)
{
    const nz_assignment *p = job;
    const int32_t *picks = p->cols.mate;
    for (int32_t i = vertices.begin; i < vertices.end; i++) {
        p->rows.mate[i] = picks[i] >= 0 && picks[picks[i]] == i ? picks[i] : -1;
        p->rows.dual[i] += p->cols.dual[i];
    }
}

/* The depth-first searches of one phase share their marks, so a phase takes linear time. */
typedef struct {
    const nz_assignment *p;
    int32_t phase;
    int32_t *visited; /* the last phase that reached each column */
    int32_t *path;    /* rows */
    int32_t *tried;   /* entries of each row on the path */
} searcher;

static int32_t free_column(const nz_assignment *p, int32_t i)
{
    const nz_csr *a = &p->rows.lines;
    for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
        if (p->cols.mate[a->col[k]] < 0 && is_tight(p, i, k))
            return a->col[k];
    return -1;
}

/* The next column of the path's last row that no search has reached, or -1. Phases take turns at
 * scanning backwards, which keeps them from repeating each other's detours. */
static int32_t next_column(const searcher *s, int32_t depth)
{
    const nz_csr *a = &s->p->rows.lines;
    int32_t i = s->path[depth];
    while (s->tried[depth] < a->start[i + 1] - a->start[i]) {
        int32_t tried = s->tried[depth]++;
        int64_t k = s->phase % 2 ? a->start[i] + tried : a->start[i + 1] - 1 - tried;
        if (s->visited[a->col[k]] != s->phase && is_tight(s->p, i, k))
            return a->col[k];
    }
    return -1;
}

static bool augment_from(const searcher *s, int32_t root)
{
    const nz_assignment *p = s->p;
    int32_t depth = 0, j;
    s->path[0] = root;
    s->tried[0] = 0;
    while ((j = free_column(p, s->path[depth])) < 0) {
        while ((j = next_column(s, depth)) < 0)
            if (--depth < 0)
                return false;
        s->visited[j] = s->phase;
        s->path[++depth] = p->cols.mate[j];
        s->tried[depth] = 0;
    }
    s->visited[j] = s->phase;
    for (; depth >= 0; depth--) {
        int32_t i = s->path[depth], displaced = p->rows.mate[i];
        p->rows.mate[i] = j;
        p->cols.mate[j] = i;
        j = displaced;
    }
    return true;
}

/* Pothen and Fan's phases (1990), while they match a fair share of the free rows. Among many equal
 * entries they are far faster than one shortest path after another. */
nz_status nz_match_along_paths(nz_context *ctx, const nz_assignment *p, int32_t *roots,
                               int32_t *count)
{
    if (*count == 0)
        return NZ_OK;
    int64_t n = p->n;
    int32_t *arrays = nz_alloc(ctx, 3 * n, sizeof *arrays);
    if (!arrays)
        return nz_out_of_memory(ctx);
    searcher s = {p, 0, memset(arrays, 0, (size_t)n * sizeof *arrays), arrays + n, arrays + 2 * n};
    for (int32_t before = INT32_MAX; before - *count > *count / 32;) {
        s.phase++;
        before = *count;
        *count = 0;
        for (int32_t k = 0; k < before; k++)
            if (!augment_from(&s, roots[k]))
                roots[(*count)++] = roots[k];
    }
    nz_free(arrays);
    return NZ_OK;
}

void nz_match_greedily(const nz_assignment *p)
{
    nz_for_lines(p, pick_columns, p);
    if (p->symmetric)
        nz_for_lines(p, grant_mutual_picks, p);
    else
        grant_picks(p);
}
