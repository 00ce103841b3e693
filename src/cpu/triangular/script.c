/* A processor mispredicts the end of each short row, unless many in a row have one length. So each
 * task is cut into windows that fit a cache, and these are sorted into such runs. */
#include "cpu/triangular/schedule.h"

#include "core/parallel.h"
#include "core/scalar.h"

#include <string.h>

enum { MEMORIZED_ROWS = 1000, WINDOW_WORK = 32768, LEAST_RUN = 3 };
enum { LENGTHS = NZ_LONG_ROW + 1 };

typedef struct {
    const nz_counted_triangle *t;
    const nz_row_schedule *plan;
    int32_t *run;  /* by place; 0 outside the present window */
    int64_t *next; /* by run of the window */
    int32_t *script;
    int64_t length, capacity;
} writer;

/* A processor learns the rows of a small matrix by heart. */
static bool is_erratic(const nz_counted_triangle *t)
{
    int32_t changes = 0;
    for (int32_t i = 1; i < t->rows; i++)
        changes += NZ_MIN(t->count[i], NZ_LONG_ROW) != NZ_MIN(t->count[i - 1], NZ_LONG_ROW);
    return changes > NZ_MAX(t->rows / 4, MEMORIZED_ROWS);
}

static int32_t record_size(int32_t count)
{
    return count < NZ_LONG_ROW ? 2 + count : 1;
}

/* Runs follow each other in rounds, with one for each length. Each row gets the first run of its
 * length that is not before those of the rows it needs. Returns the window's number of runs. */
static int32_t find_runs(writer *w, int32_t begin, int32_t end)
{
    const nz_counted_triangle *t = w->t;
    const int32_t lowest =
        nz_mirrored(nz_row_at(w->plan->order, begin, t->rows, t->upper), t->rows, t->upper);
    int32_t last = 0;
    for (int32_t k = begin; k < end; k++) {
        const int32_t i = nz_row_at(w->plan->order, k, t->rows, t->upper), count = t->count[i];
        int32_t first = 0;
        for (int32_t e = count - 1, needed; e >= 0 && (needed = nz_needed_place(t, i, e)) >= lowest;
             e--)
            first = NZ_MAX(first, w->run[needed]);
        const int32_t length = NZ_MIN(count, NZ_LONG_ROW);
        const int32_t run = first + (length + LENGTHS - first % LENGTHS) % LENGTHS;
        w->run[nz_mirrored(i, t->rows, t->upper)] = run;
        w->next[run]++;
        last = NZ_MAX(last, run);
    }
    return last + 1;
}

/* Writes the heads of the runs, and turns `next` from their sizes into the places of their rows. */
static bool open_runs(writer *w, int32_t runs)
{
    for (int32_t run = 0; run < runs; run++) {
        const int32_t rows = (int32_t)w->next[run], count = run % LENGTHS;
        if (rows == 0)
            continue;
        const int64_t head = w->length;
        w->length += 2 + (int64_t)rows * record_size(count);
        if (w->length > w->capacity)
            return false;
        w->script[head] = count, w->script[head + 1] = rows;
        w->next[run] = head + 2;
    }
    return true;
}

static bool write_window(writer *w, int32_t begin, int32_t end)
{
    const nz_counted_triangle *t = w->t;
    const int32_t runs = find_runs(w, begin, end);
    if (!open_runs(w, runs))
        return false;
    for (int32_t k = begin; k < end; k++) {
        const int32_t i = nz_row_at(w->plan->order, k, t->rows, t->upper), count = t->count[i];
        int32_t *run = &w->run[nz_mirrored(i, t->rows, t->upper)],
                *record = w->script + w->next[*run];
        w->next[*run] += record_size(count);
        *run = 0;
        record[0] = i;
        if (count >= NZ_LONG_ROW)
            continue;
        record[1] = (int32_t)nz_edge_cell(t->a, i, t->upper);
        for (int32_t e = 0, first = t->upper ? record[1] + 1 - count : record[1]; e < count; e++)
            record[2 + e] = t->a->csr.col[first + e];
    }
    memset(w->next, 0, runs * sizeof *w->next);
    return true;
}

static bool write_range(writer *w, int32_t begin, int32_t end, int32_t window)
{
    for (int32_t rows; begin < end; begin += rows)
        if (!write_window(w, begin, begin + (rows = NZ_MIN(window, end - begin))))
            return false;
    return true;
}

/* The late rows of a relay have no part. */
static bool write_tasks(writer *w, int32_t window)
{
    const nz_row_schedule *plan = w->plan;
    for (int32_t k = 0; k < plan->task_count; k += 1 + plan->relayed) {
        plan->tasks[k].script = w->length;
        if (!write_range(w, nz_task_begin(plan, k), plan->tasks[k].end, window))
            return false;
    }
    return plan->tasks || write_range(w, 0, w->t->rows, window);
}

void nz_write_script(nz_context *ctx, const nz_counted_triangle *t, int64_t room, nz_pool *pool,
                     nz_row_schedule *plan)
{
    if (nz_block_size(t->a->blocks) > 1 || t->a->map.cells > INT32_MAX || !is_erratic(t))
        return;
    nz_pool temporary = {0}, lasting = {0};
    const int32_t window = (int32_t)NZ_MIN(1 + WINDOW_WORK * (int64_t)t->rows / t->work, t->rows);
    writer w = {t, plan, .capacity = 2 * (int64_t)t->rows / LEAST_RUN};
    for (int32_t i = 0; i < t->rows; i++)
        w.capacity += record_size(t->count[i]);
    if (w.capacity > room / (int64_t)sizeof *w.script)
        return;
    w.run = nz_take_zero(ctx, &temporary, t->rows, sizeof *w.run);
    w.next = nz_take_zero(ctx, &temporary, (int64_t)window * LENGTHS, sizeof *w.next);
    w.script = nz_take(ctx, &lasting, w.capacity, sizeof *w.script);
    if (!temporary.failed && w.script && write_tasks(&w, window)) {
        plan->script = w.script;
        plan->window = window;
        nz_pool_absorb(pool, &lasting);
    }
    nz_pool_free(&temporary);
    nz_pool_free(&lasting);
}
