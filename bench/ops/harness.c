/* Operands, clocks and the table's rows. */
#include "harness.h"

#include "clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LIVE = 256, RANDOM_TILE = 1000003, SAMPLED_ROWS = 4096 };

static nz_dense live_arrays[MOST_LIVE];
static int array_count;

static nz_dense new_vector(const workload *w, nz_device device, nz_type type, int64_t count)
{
    CHECK(array_count == MOST_LIVE);
    OURS(w, nz_dense_create(w->ctx, device, type, count, 1, &live_arrays[array_count]));
    nz_dense view = live_arrays[array_count++];
    view.owner = NULL;
    return view;
}

void *device_memory(const workload *w, size_t bytes)
{
    return new_vector(w, w->device, NZ_FLOAT32, (int64_t)bytes / 4 + 1).data;
}

void *device_copy(const workload *w, const void *host, size_t bytes)
{
    nz_dense copy = new_vector(w, w->device, NZ_FLOAT32, (int64_t)bytes / 4);
    OURS(w, nz_dense_copy(w->ctx, nz_vector(NZ_CPU, NZ_FLOAT32, copy.rows, host), copy));
    return copy.data;
}

nz_dense device_values(const workload *w, const double *host, int64_t count, nz_type type)
{
    nz_dense values = new_vector(w, w->device, type, count);
    OURS(w, nz_dense_copy(w->ctx, nz_vector(NZ_CPU, NZ_FLOAT64, count, host), values));
    return values;
}

nz_dense random_matrix(const workload *w, nz_type type, int64_t rows, int64_t cols)
{
    static double numbers[RANDOM_TILE];
    if (numbers[0] == 0)
        for (int i = 0; i < RANDOM_TILE; i++)
            numbers[i] = 2 * drand48() - 1;
    int64_t count = rows * cols, skipped = lrand48() % 1000, length = RANDOM_TILE - skipped;
    nz_dense tile = device_values(w, numbers + skipped, count < length ? count : length, type);
    char *data = new_vector(w, w->device, type, count).data;
    for (int64_t i = 0; i < count; i += length) {
        tile.rows = count - i < length ? count - i : length;
        nz_dense part = nz_vector(w->device, type, tile.rows, data + i * nz_type_size(type));
        OURS(w, nz_dense_copy(w->ctx, tile, part));
    }
    return nz_row_major(w->device, type, rows, cols, data);
}

static const double *sample_rows(const workload *w, nz_dense view, int64_t *count)
{
    int64_t step = view.rows / SAMPLED_ROWS | 1;
    view.rows /= step;
    view.row_stride *= step;
    *count = view.rows * view.cols;
    double *host = new_vector(w, NZ_CPU, NZ_FLOAT64, *count).data;
    OURS(w,
         nz_dense_copy(w->ctx, view, nz_row_major(NZ_CPU, NZ_FLOAT64, view.rows, view.cols, host)));
    return host;
}

double difference(const workload *w, nz_dense ours, nz_dense theirs)
{
    int64_t count = 0;
    const double *a = sample_rows(w, ours, &count), *b = sample_rows(w, theirs, &count);
    double worst = 0, largest = 0;
    for (int64_t i = 0; i < count; i++) {
        worst = isnan(a[i] - b[i]) ? INFINITY : fmax(worst, fabs(a[i] - b[i]));
        largest = fmax(largest, fabs(b[i]));
    }
    return worst / largest;
}

double finished_us(const workload *w)
{
    OURS(w, nz_context_wait(w->ctx));
    return 1e3 * now_ms();
}

/* One call warms up, and tells how many fill a round. */
bool another_round(const workload *w, stopwatch *watch, double *us)
{
    const double round_us = 2000, most_calls = 200;
    double spent = finished_us(w) - watch->start;
    int ended = watch->round++;
    if (ended < 2)
        watch->calls = ended == 0 ? 1 : (int)fmin(ceil(round_us / spent), most_calls);
    else
        watch->us[ended - 2] = spent / watch->calls;
    if (ended == ROUNDS + 1) {
        *us = median(watch->us, ROUNDS);
        return false;
    }
    watch->start = finished_us(w);
    return true;
}

static void print_figure(const char *format, double figure)
{
    putchar('\t');
    printf(figure > 0 && isfinite(figure) ? format : "NA", figure);
}

void report_also(const workload *w, result row)
{
    printf("%s\t%s\t%s", w->name, row.operation, type_names[row.type]);
    print_figure("%.1f", row.ours.repeated);
    print_figure("%.1f", row.peer.repeated);
    print_figure("%.2f", row.peer.repeated / row.ours.repeated);
    print_figure("%.0f", row.floor_bytes / row.ours.repeated / 1e3);
    print_figure("%.1f", row.ours.first);
    print_figure("%.1f", row.peer.first);
    print_figure("%.1f", row.unplanned_us);
    print_figure("%.0f", row.plan_us);
    print_figure("%.3f", row.plan_bytes / row.floor_bytes);
    printf("\t%.0e\n", row.difference);
    (void)fflush(stdout);
}

void report(const workload *w, result row)
{
    report_also(w, row);
    while (array_count)
        nz_dense_destroy(&live_arrays[--array_count]);
}

void report_heading(void)
{
    puts("matrix\toperation\ttype\tours_us\tpeer_us\tratio\tgb_per_s\tfirst_us\tpeer_first_us\t"
         "unplanned_us\tplan_us\tplan_share\tdifference");
}
