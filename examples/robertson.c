/* A batch of Robertson's stiff reactions, each with its own rates and total amount c, as a DAE:
 *
 *     y1' = -k1 y1 + k3 y2 y3
 *     y2' =  k1 y1 - k3 y2 y3 - k2 y2^2
 *     0   =  y1 + y2 + y3 - c
 *
 * BDF2 takes steps that grow by a fixed ratio. Each factors all members' Newton matrices once, in
 * one call. Every quantity is a column with a row for each member, and stays on the device.
 *
 * A member with k = speed * (0.04, 3e7 / c, 1e4 / c) is Robertson's own problem, scaled by c and
 * run at that speed. So the well-known values at t = 0.4, 4 and 40 check them all.
 *
 *     robertson [cpu|cuda] [SIDE]     solves SIDE^2 problems */
#include "example.h"

#include <math.h>

enum { SPECIES = 3, SPEEDS = 3, STEPS = 250, MOST_ITERATIONS = 8 };

static const double start_time = 1e-5, end_time = 40, newton_tolerance = 1e-8;
static const double speeds[SPEEDS] = {0.01, 0.1, 1};
static const double known[SPEEDS][SPECIES] = {{0.98517211, 3.3863954e-5, 0.014794022},
                                              {0.90551868, 2.2404757e-5, 0.094458917},
                                              {0.71582707, 9.1855348e-6, 0.28416375}};

/* The columns of one dense matrix. From Y on, each name has a column for each species. */
enum {
    TOTAL,
    K2,
    K3,
    K1,
    K2_Y2,
    K3_Y2,
    K3_Y3,
    Y,
    HISTORY = Y + SPECIES,
    OLD = HISTORY + SPECIES,
    RATES = OLD + SPECIES,
    STEP = RATES + SPECIES,
    NEWTON = STEP + SPECIES,
    COLUMNS = NEWTON + SPECIES * SPECIES
};

/* A small operation costs a GPU one launch, whatever it does. So each sum of columns is taken as
 * one product, with some rows of this table. */
enum { STOICHIOMETRY = 0, LINEAR = 3, JACOBIAN = 9, IDENTITY = 13, TABLE_ROWS, VARYING = 6 };
/* clang-format off */
static const double table[TABLE_ROWS][VARYING] = {
    /* y' from the RATES */
    {-1, 1, 0}, {0, -1, 0}, {1, -1, 0},
    /* the rest of the equations, from Y and HISTORY */
    {1, 0, 1}, {0, 1, 1}, {0, 0, 1}, {-1, 0, 0}, {0, -1, 0}, {0, 0, -1},
    /* the first two rows of dy'/dy, from the columns K1 to K3_Y3 */
    {-1, 0, 0, 1, 0, 0}, {0, 0, 0, 0, -2, 0}, {0, 0, 1, 0, 0, -1}, {0, 1, 0, 0, -1, 0},
    /* those of the identity */
    {1, 0, 0, 0, 1, 0}};
/* clang-format on */

typedef struct {
    nz_context *ctx;
    nz_dense all, table;
    nz_sparse *newton; /* borrows the columns from NEWTON on, row by row */
    nz_solver *solver;
} kinetics;

static nz_dense one(const kinetics *k, int column)
{
    return nz_column(k->all, column);
}

static nz_dense each(const kinetics *k, int first)
{
    return nz_column_range(k->all, first, SPECIES);
}

/* The same numbers as a batch: each row becomes a member's vector. */
static nz_dense by_members(nz_dense columns)
{
    return nz_batch(nz_transposed(nz_row_range(columns, 0, 1)), columns.rows, columns.row_stride);
}

static void product(const kinetics *k, nz_dense x, nz_dense y, nz_dense z)
{
    check(k->ctx, nz_dense_combine(k->ctx, NZ_PRODUCT, x, y, z));
}

/* Z = alpha X T + beta Z, where T is the part of the table from `row` on. */
static void mix(const kinetics *k, double alpha, nz_dense x, int row, double beta, nz_dense z)
{
    nz_dense t = nz_submatrix(k->table, row, 0, x.cols, z.cols);
    check(k->ctx, nz_dense_multiply(k->ctx, nz_real(alpha), NZ_OP_NONE, x, NZ_OP_NONE, t,
                                    nz_real(beta), z));
}

static double total_of(int64_t member, int64_t members)
{
    return 1 + (double)member / (double)members;
}

/* So early, y2 still grows in proportion to the time. */
static kinetics set_up(nz_context *ctx, int64_t members, double ratio)
{
    nz_dense host = zeros_on(ctx, NZ_CPU, members, COLUMNS);
    for (int64_t m = 0; m < members; m++) {
        double speed = speeds[m % SPEEDS], c = AT(host, m, TOTAL) = total_of(m, members);
        AT(host, m, K1) = speed * 0.04;
        AT(host, m, K2) = speed * 3e7 / c;
        AT(host, m, K3) = speed * 1e4 / c;
        AT(host, m, Y + 1) = c * AT(host, m, K1) * start_time;
        AT(host, m, OLD + 1) = AT(host, m, Y + 1) / ratio;
        AT(host, m, Y) = c - AT(host, m, Y + 1);
        AT(host, m, OLD) = c - AT(host, m, OLD + 1);
        AT(host, m, NEWTON + 6) = AT(host, m, NEWTON + 7) = AT(host, m, NEWTON + 8) = 1;
    }
    nz_device device = nz_context_device(ctx);
    kinetics k = {ctx, zeros_on(ctx, device, members, COLUMNS),
                  .table = zeros_on(ctx, device, TABLE_ROWS, VARYING)};
    CHECK(
        nz_dense_copy(ctx, nz_row_major(NZ_CPU, NZ_FLOAT64, TABLE_ROWS, VARYING, table), k.table));
    CHECK(nz_dense_copy(ctx, host, k.all));
    nz_dense_destroy(&host);
    static const int32_t start[] = {0, 3, 6, 9}, col[] = {0, 1, 2, 0, 1, 2, 0, 1, 2};
    nz_indices indices = {NZ_CSR, SPECIES, SPECIES, 9, start, col, .ownership = NZ_BORROW};
    CHECK(
        nz_sparse_create(ctx, &indices, by_members(nz_column_range(k.all, NEWTON, 9)), &k.newton));
    CHECK(nz_solver_create(ctx, NULL, &k.solver));
    return k;
}

/* STEP = y - history - gamma y' for the first two species, and the excess of the total. */
static void form_residual(const kinetics *k, double gamma)
{
    nz_dense all = k->all;
    product(k, nz_column_range(all, K2, 2), nz_broadcast(one(k, Y + 1), all.rows, 2),
            nz_column_range(all, K2_Y2, 2));
    product(k, each(k, K1), each(k, Y), each(k, RATES)); /* k1 y1, k2 y2^2 and k3 y2 y3 */
    mix(k, 1, nz_column_range(all, Y, 2L * SPECIES), LINEAR, 0, each(k, STEP));
    mix(k, -gamma, each(k, RATES), STOICHIOMETRY, 1, each(k, STEP));
}

/* Its derivative, from the products that form_residual has left. The last row stays all ones. */
static void form_newton_matrix(const kinetics *k, double gamma)
{
    nz_dense varying = nz_column_range(k->all, NEWTON, VARYING);
    nz_dense identity = nz_broadcast(nz_row_range(k->table, IDENTITY, 1), varying.rows, VARYING);
    product(k, one(k, K3), one(k, Y + 2), one(k, K3_Y3));
    check(k->ctx, nz_dense_copy(k->ctx, identity, varying));
    mix(k, -gamma, nz_column_range(k->all, K1, 4), JACOBIAN, 1, varying);
}

/* A step of length h, which is `ratio` times the last. */
static void advance(const kinetics *k, double h, double ratio)
{
    nz_context *ctx = k->ctx;
    nz_dense y = each(k, Y), old = each(k, OLD), step = each(k, STEP);
    double weight = ratio * ratio / (1 + 2 * ratio), gamma = h * (1 + ratio) / (1 + 2 * ratio);
    add(ctx, 1 + weight, y, -weight, old, each(k, HISTORY));
    CHECK(nz_dense_copy(ctx, one(k, TOTAL), one(k, HISTORY + 2)));
    add(ctx, ratio, y, -ratio, old, step);
    CHECK(nz_dense_copy(ctx, y, old));
    add(ctx, 1, y, 1, step, y);
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        form_residual(k, gamma);
        if (iteration == 0) {
            form_newton_matrix(k, gamma);
            CHECK(nz_factor(ctx, k->solver, k->newton));
        }
        CHECK(nz_solve(ctx, k->solver, by_members(step), by_members(step)));
        add(ctx, 1, y, -1, step, y);
        if (max_norm(ctx, step) <= newton_tolerance)
            return;
    }
    check(NULL, NZ_ERR_INACCURATE);
}

static double relative_error(const kinetics *k)
{
    nz_context *ctx = k->ctx;
    nz_dense y = zeros_on(ctx, NZ_CPU, k->all.rows, SPECIES);
    CHECK(nz_dense_copy(ctx, each(k, Y), y));
    for (int64_t m = 0; m < y.rows; m++)
        for (int s = 0; s < SPECIES; s++)
            AT(y, m, s) = AT(y, m, s) / (total_of(m, y.rows) * known[m % SPEEDS][s]) - 1;
    double error = max_norm(ctx, y);
    nz_dense_destroy(&y);
    return error;
}

int main(int argc, char **argv)
{
    int side = 64;
    nz_context *ctx = open_context(argc, argv, &side);
    double ratio = pow(end_time / start_time, 1.0 / STEPS);
    kinetics k = set_up(ctx, (int64_t)side * side, ratio);
    double start = now_ms(ctx);
    for (int n = 0; n < STEPS; n++)
        advance(&k, start_time * pow(ratio, n) * (ratio - 1), ratio);
    double loop_ms = now_ms(ctx) - start;
    int outcome = conclude(k.solver, loop_ms, relative_error(&k), 1e-3);
    nz_solver_destroy(k.solver);
    nz_sparse_destroy(k.newton);
    nz_dense_destroy(&k.all);
    nz_dense_destroy(&k.table);
    nz_context_destroy(ctx);
    return outcome;
}
