/* A first matching, among the entries that have no slack. */
#include "analysis/assignment.h"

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

void nz_match_greedily(const nz_assignment *p)
{
    nz_for_lines(p, pick_columns, p);
    if (p->symmetric)
        nz_for_lines(p, grant_mutual_picks, p);
    else
        grant_picks(p);
}
