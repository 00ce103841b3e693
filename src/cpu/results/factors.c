/* Reads the determinant, the places and the entries of the CPU engine's factors. The engine counts
 * sides the other way round: L is its last one. */
#include "core/parallel.h"
#include "cpu/backend.h"
#include "cpu/engine/bundle.h"
#include "cpu/engine/engine.h"
#include "cpu/results/results.h"
#include "matrix/steps/access.h"

/* How far before or after it the pivot at a column of the diagonal had its row. */
static int32_t moved_by(const nz_factors *plan, int64_t column)
{
    return plan->diagonal.moved ? plan->diagonal.moved[column] : 0;
}

static int mate_of(const nz_factors *plan, int64_t column)
{
    return plan->diagonal.mate ? plan->diagonal.mate[column] : 0;
}

static nz_long_product long_entry(const nz_factors *plan, const void *array, int64_t column)
{
    return nz_lengthen(nz_load(array, plan->type, column), 0);
}

/* The engine takes no 2x2 pivot whose determinant suffers cancellation. */
static nz_long_product pair_determinant(const nz_factors *plan, int64_t column)
{
    const nz_diagonal *d = &plan->diagonal;
    nz_long_product along =
        nz_long_times(long_entry(plan, d->d, column), long_entry(plan, d->d, column + 1));
    nz_long_product across =
        nz_long_times(long_entry(plan, d->d_off, column), long_entry(plan, d->d_off, column + 1));
    int64_t top = NZ_MAX(along.exponent, across.exponent);
    double a = nz_power_of_two((int)(along.exponent - top)),
           b = nz_power_of_two((int)(across.exponent - top));
    return nz_lengthen(nz_complex(a * along.value.re - b * across.value.re,
                                  a * along.value.im - b * across.value.im),
                       top);
}

/* Exchanges stay inside a block, so a row is out of order only with some of those just before it.
 */
static int32_t count_inversions(const nz_factors *plan, const nz_front *front, int32_t column)
{
    const int8_t *moved = plan->diagonal.moved + front->diagonal;
    int32_t inversions = 0;
    for (int32_t c = column - column % NZ_BLOCK; c < column; c++)
        inversions += c + moved[c] > column + moved[column];
    return inversions;
}

static bool has_odd_exchanges(const nz_factors *plan, const nz_front *front)
{
    int32_t inversions = 0, reach = 0; /* the last row that any pivot so far has come from */
    for (int32_t c = 0; c < front->columns; c++) {
        int32_t origin = c + moved_by(plan, front->diagonal + c);
        inversions ^= origin < reach ? count_inversions(plan, front, c) : 0;
        reach = NZ_MAX(reach, origin);
    }
    return inversions & 1;
}

static nz_long_product multiply_front(const nz_determinant_job *job, const nz_front *front)
{
    const nz_factors *plan = job->factors;
    bool odd = plan->kind == NZ_KIND_LU && has_odd_exchanges(plan, front);
    nz_long_product product = {{odd ? -1 : 1, 0}, 0};
    for (int32_t i = 0; i < front->pivots; i++) {
        int64_t column = front->diagonal + nz_pivot_column(front, i);
        int mate = mate_of(plan, column);
        if (mate >= 0)
            product = nz_long_times(product, mate ? pair_determinant(plan, column)
                                                  : long_entry(plan, plan->diagonal.d, column));
        product.exponent -= nz_scales_exponent(job, front->first + i);
    }
    return product;
}

/* The parts of the product are the same for any number of threads. */
enum { PARTS = 64 };
typedef struct {
    const nz_determinant_job *job;
    int parts;
    nz_long_product of_part[PARTS];
} multiplying;

static void multiply_parts(void *argument, int64_t begin, int64_t end)
{
    multiplying *m = argument;
    const nz_factors *plan = m->job->factors;
    for (int part = (int)begin; part < end; part++) {
        nz_long_product product = {{1, 0}, 0};
        for (int32_t f = nz_part_start(plan->front_count, part, m->parts);
             f < nz_part_start(plan->front_count, part + 1, m->parts); f++)
            product = nz_long_times(product, multiply_front(m->job, &plan->fronts[f]));
        m->of_part[part] = product;
    }
}

static nz_status multiply_pivots(nz_context *ctx, const nz_determinant_job *job,
                                 nz_long_product *product)
{
    multiplying m = {job, .parts = NZ_MIN(job->factors->front_count, PARTS)};
    nz_parallel_for(ctx, m.parts, 8 * job->factors->column_count, multiply_parts, &m);
    *product = m.of_part[0];
    for (int part = 1; part < m.parts; part++)
        *product = nz_long_times(*product, m.of_part[part]);
    return NZ_OK;
}

/* LU exchanges rows alone. */
static nz_status arrange(nz_context *ctx, const nz_factors *plan, bool for_lists, nz_arrangement *a)
{
    (void)ctx, (void)for_lists;
    for (const nz_front *front = plan->fronts; front < plan->fronts + plan->front_count; front++) {
        for (int32_t i = 0, p = front->first; i < front->pivots; i++, p++) {
            int64_t column = front->diagonal + nz_pivot_column(front, i);
            int32_t origin = p + moved_by(plan, column);
            a->place[0][origin] = p;
            a->place[1][plan->kind == NZ_KIND_LU ? p : origin] = p;
            nz_move(a->d, p, plan->diagonal.d, column, plan->type);
            nz_store(a->d_below, plan->type, p,
                     mate_of(plan, column) > 0
                         ? nz_load(plan->diagonal.d_off, plan->type, column + 1)
                         : nz_real(0));
        }
    }
    return NZ_OK;
}

static int64_t most_entries(const nz_factors *plan)
{
    int64_t entries = 0;
    for (const nz_front *front = plan->fronts; front < plan->fronts + plan->front_count; front++)
        entries += front->bundle
                       ? NZ_MAX(nz_bundle_entries(front->bundle, 0),
                                nz_bundle_entries(front->bundle, plan->sides - 1))
                       : (int64_t)front->pivots * (front->pivots + 2 * front->border - 1) / 2;
    return entries;
}

typedef struct {
    const nz_factors *plan;
    const int32_t *place;
    int side; /* the engine's */
    nz_triplets *out;
} lister;

static void append(const lister *l, int32_t row, int32_t col, nz_scalar value)
{
    if (value.re == 0 && value.im == 0)
        return;
    int64_t k = l->out->count++;
    l->out->row[k] = row;
    l->out->col[k] = col;
    nz_store(l->out->values, l->plan->type, k, value);
}

/* Its fillers are zeros. */
static void list_bundle(const lister *l, const nz_front *front)
{
    const void *values = nz_panel_of(l->plan, front, l->side);
    int32_t pivot_rows = nz_whole_strips(front->columns, l->plan->lanes);
    for (int32_t e = 0; e < nz_bundle_entries(front->bundle, l->side); e++) {
        nz_cell cell = nz_bundle_cell(front->bundle, l->side, e);
        int32_t position = cell.row < pivot_rows ? front->first + cell.row
                                                 : front->position[cell.row - pivot_rows];
        append(l, l->place[position], front->first + cell.column,
               nz_load(values, l->plan->type, e));
    }
}

/* A vector has its real parts first, and then its imaginary ones. */
static nz_scalar entry_of_strip(const nz_factors *plan, const void *panel, int64_t vector, int lane)
{
    nz_type real = nz_make_type(false, nz_is_single(plan->type));
    int parts = 1 + nz_is_complex(plan->type);
    int64_t at = vector * parts * plan->lanes + lane;
    return nz_complex(nz_load(panel, real, at).re,
                      parts == 2 ? nz_load(panel, real, at + plan->lanes).re : 0);
}

/* Inside a diagonal block the rows are in their places already. */
static void list_dense(const lister *l, const nz_front *front)
{
    const void *panel = nz_panel_of(l->plan, front, l->side);
    int32_t lanes = l->plan->lanes;
    for (int32_t slot = 1; slot < front->pivots + front->border; slot++) {
        bool is_pivot = slot < front->pivots;
        int32_t row = nz_row_of_slot(front, slot, lanes),
                position = is_pivot ? front->first + slot : front->position[slot - front->pivots];
        int64_t strip = nz_strip_start(front->columns, row / lanes, lanes);
        for (int32_t j = 0; j < NZ_MIN(slot, front->pivots); j++) {
            int32_t column = nz_pivot_column(front, j);
            bool in_block = is_pivot && column / NZ_BLOCK == row / NZ_BLOCK;
            append(l, in_block ? position : l->place[position], front->first + j,
                   entry_of_strip(l->plan, panel, strip + column, row & (lanes - 1)));
        }
    }
}

static nz_status list(nz_context *ctx, const nz_factors *plan, const nz_arrangement *a, int side,
                      nz_triplets *out)
{
    (void)ctx;
    lister l = {plan, a->place[side], plan->sides - 1 - side, out};
    out->count = 0;
    for (const nz_front *front = plan->fronts; front < plan->fronts + plan->front_count; front++)
        (front->bundle ? list_bundle : list_dense)(&l, front);
    return NZ_OK;
}

static nz_status sweep(nz_context *ctx, const nz_sweep_job *job)
{
    nz_cpu_sweep(ctx, job->factors, job->side, job->forward, job->x, job->width, job->workspace);
    return NZ_OK;
}

const nz_factor_ops nz_cpu_factor_ops = {
    .multiply_pivots = multiply_pivots,
    .plan_inverse = nz_cpu_plan_inverse,
    .invert = nz_cpu_invert,
    .arrange = arrange,
    .most_entries = most_entries,
    .list = list,
    .sweep = sweep,
};
