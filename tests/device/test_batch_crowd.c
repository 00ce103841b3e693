/* Thousands of tiny members, of which a few need something that the rest do not. A GPU packs such
 * members into warps, and its host sees only the odd ones. */
#include "support/batches.h"

#include <math.h>
#include <string.h>

enum { MEMBERS = 2100, N = 3, ROUNDS = 3 };
enum { USUAL, RESCALED, SMALL_PIVOT, NAN_IN_A, NAN_IN_B, MASKED };

typedef struct {
    double a[MEMBERS][N][N], b[MEMBERS][N], x[MEMBERS][N];
    uint8_t skip[MEMBERS];
    nz_member_stats stats[MEMBERS];
} crowd;

/* The first round is all usual, and the odd members of the others differ. */
static int temper_of(int member, int round)
{
    int lot = (member + 11 * round) % 97;
    return round == 0 || lot > MASKED ? USUAL : lot;
}

static void draw_member(uint64_t *seed, int temper, double a[N][N], double *b)
{
    for (int i = 0; i < N; i++) {
        double scale = temper == RESCALED ? ldexp(1, 30 * (i - 1)) : 1;
        b[i] = scale * random_uniform(seed, 1, 2);
        for (int j = 0; j < N; j++)
            a[i][j] = scale * (i == j ? random_uniform(seed, 3, 4) : random_uniform(seed, 1, 1.2));
    }
    for (int i = 0; i < N && temper == SMALL_PIVOT; i++)
        a[i][i] *= 1e-6;
    a[1][2] = temper == NAN_IN_A ? NAN : a[1][2];
    b[2] = temper == NAN_IN_B ? NAN : b[2];
}

static double componentwise_error(const crowd *c, int m)
{
    double worst = 0;
    for (int i = 0; i < N; i++) {
        long double residual = c->b[m][i], size = fabs(c->b[m][i]);
        for (int j = 0; j < N; j++) {
            residual -= (long double)c->a[m][i][j] * c->x[m][j];
            size += fabs(c->a[m][i][j] * c->x[m][j]);
        }
        double error = (double)(fabsl(residual) / size);
        worst = error <= worst ? worst : error;
    }
    return worst;
}

static void judge_member(const crowd *c, int m, int temper)
{
    const nz_member_stats *stats = &c->stats[m];
    if (temper >= NAN_IN_A) {
        assert_memory_equal(c->x[m], c->b[m], sizeof c->x[m]);
        assert_true(temper == MASKED || stats->status == NZ_ERR_NOT_FINITE);
        return;
    }
    assert_int_equal(stats->status, NZ_OK);
    assert_false(stats->alone);
    assert_true(componentwise_error(c, m) < 1e-14);
    assert_true(stats->backward_error < 1e-14 && stats->condition > 0);
    assert_int_equal(stats->refinements > 0, temper == SMALL_PIVOT);
}

static void run_round(nz_context *ctx, nz_solver *solver, crowd *c, int round)
{
    static const int32_t start[] = {0, 3, 6, 9}, col[] = {0, 1, 2, 0, 1, 2, 0, 1, 2};
    uint64_t seed = (uint64_t)round;
    for (int m = 0; m < MEMBERS; m++) {
        draw_member(&seed, temper_of(m, round), c->a[m], c->b[m]);
        c->skip[m] = temper_of(m, round) == MASKED ? 0xf0 : 0;
    }
    memcpy(c->x, c->b, sizeof c->x);
    nz_dense values = nz_batch(nz_vector(NZ_CPU, NZ_FLOAT64, N * N, c->a), MEMBERS, N * N);
    nz_dense x = nz_batch(nz_vector(NZ_CPU, NZ_FLOAT64, N, c->x), MEMBERS, N);
    nz_sparse *a;
    assert_ok(ctx, nz_sparse_create(ctx, &(nz_indices){NZ_CSR, N, N, N * N, start, .col = col},
                                    values, &a));
    assert_ok(ctx, nz_context_set_mask(ctx, NZ_CPU, MEMBERS, c->skip));
    nz_status expected = round == 0 ? NZ_OK : NZ_ERR_NOT_FINITE;
    assert_int_equal(nz_factor(ctx, solver, a), expected);
    assert_int_equal(nz_solve(ctx, solver, x, x), expected);
    assert_ok(ctx, nz_solver_member_statistics(ctx, solver, 0, MEMBERS, c->stats));
    for (int m = 0; m < MEMBERS; m++)
        judge_member(c, m, temper_of(m, round));
    nz_sparse_destroy(a);
}

static void odd_members_get_what_they_need(void **state)
{
    (void)state;
    static crowd c;
    nz_context *ctx = test_context(NULL);
    nz_solver *solver;
    assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
    for (int round = 0; round < ROUNDS; round++)
        run_round(ctx, solver, &c, round);
    nz_solver_destroy(solver);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(odd_members_get_what_they_need)};
    return RUN_TESTS(tests);
}
