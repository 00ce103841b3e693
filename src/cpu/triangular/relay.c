/* Threads take legs of consecutive rows in turn. A leg's early rows need nothing from the legs that
 * other threads are still on, and are solved at once. The late ones wait for the leg before; mean-
 * while their entries with known unknowns are summed. */
#include "cpu/triangular/schedule.h"

#include "core/scalar.h"

#include <string.h>

enum { LEG_WORK = 32768, HANDOVER_WORK = 64 }; /* the second for each late row */

typedef struct {
    const nz_counted_triangle *t;
    nz_row_schedule *plan;
    bool *is_late;  /* by place */
    int64_t serial; /* the work that one thread does at a time */
} relay;

/* Adds the leg that starts at `begin`, when the places before `known` are solved. Returns its end.
 */
static int32_t add_leg(relay *r, int32_t begin, int32_t known, int32_t after)
{
    const nz_counted_triangle *t = r->t;
    nz_row_schedule *plan = r->plan;
    const int32_t previous = nz_task_begin(plan, NZ_MAX(plan->task_count - 2, 0));
    int32_t late[NZ_MOST_LATE_ROWS], late_rows = 0, early_end = begin, place = begin;
    for (int64_t work = 0; place < t->rows && late_rows < NZ_MOST_LATE_ROWS && work < LEG_WORK;
         place++) {
        const int32_t i = nz_mirrored(place, t->rows, t->upper);
        int32_t recent = 0;
        bool waits = false;
        for (int32_t e = t->count[i] - 1, needed;
             e >= 0 && (needed = nz_needed_place(t, i, e)) >= known;
             e--, recent += needed >= previous)
            waits |= needed < begin || r->is_late[needed];
        r->is_late[place] = waits;
        *(waits ? &late[late_rows++] : &plan->order[early_end++]) = i;
        r->serial += waits ? HANDOVER_WORK + recent : 0;
        work += NZ_ROW_WORK + t->count[i];
    }
    memcpy(plan->order + early_end, late, late_rows * sizeof *late);
    const int32_t first = plan->task_count;
    plan->tasks[first] = (nz_row_task){early_end, .after = after};
    plan->tasks[first + 1] = (nz_row_task){place, .after = first + 1};
    plan->task_count += 2;
    return place;
}

double nz_find_relay(nz_context *ctx, const nz_counted_triangle *t, nz_pool *pool,
                     nz_row_schedule *plan)
{
    if (nz_block_size(t->a->blocks) > 1)
        return 0;
    nz_pool temporary = {0};
    const int64_t most_legs = t->work / LEG_WORK + t->rows / NZ_MOST_LATE_ROWS + 1;
    relay r = {t, plan, .is_late = nz_take(ctx, &temporary, t->rows, sizeof *r.is_late)};
    plan->order = nz_take(ctx, pool, t->rows, sizeof *plan->order);
    plan->tasks = nz_take(ctx, pool, 2 * most_legs, sizeof *plan->tasks);
    plan->relayed = true;
    int32_t begin = 0;
    while (r.is_late && !pool->failed && begin < t->rows && 2 * r.serial < t->work) {
        const int32_t after = NZ_MAX(plan->task_count - 2 * (ctx->threads - 1), 0);
        begin = add_leg(&r, begin, nz_task_begin(plan, after), after);
    }
    nz_pool_free(&temporary);
    return begin < t->rows ? 0
                           : (double)t->work / (double)NZ_MAX(r.serial, t->work / ctx->threads + 1);
}
