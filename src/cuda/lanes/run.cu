/* The kernels that run the programs of plan.h. A block is one warp, and holds a member for each of
 * its teams. */
#include "cuda/lanes/pivots.cuh"

/* A member's room in shared memory is odd, so that the teams of a warp meet different banks. */
static __host__ __device__ int room_for(const lane_plan &plan, int columns)
{
    return (plan.cells + columns * plan.n) | 1;
}

struct lane_team {
    int size, lane;
    int64_t member;
    bool live;

    __device__ lane_team(const lane_plan &plan, const lane_program &program, const uint8_t *skip)
        : size(program.team), lane(threadIdx.x & (size - 1)),
          member(((int64_t)blockIdx.x * WARP + threadIdx.x) / size),
          live(member < plan.members && !(skip && skip[member]))
    {
    }
    template <typename T>
    __device__ T *room(int scalars) const
    {
        return (T *)dynamic_shared_memory() + threadIdx.x / size * scalars;
    }
};

/* The next steps are on their way while these run. They travel as whole words, since the compiler
 * would wait for a struct in order to sort its fields into registers. */
template <typename Perform>
DEVICE void run_program(const lane_program &program, const lane_team &team, Perform perform)
{
    const uint64_t *steps = (const uint64_t *)program.steps + team.lane;
    uint64_t next[ROUNDS_TOGETHER];
#pragma unroll
    for (int k = 0; k < ROUNDS_TOGETHER; k++)
        next[k] = steps[k * team.size];
    __syncwarp();
    for (int round = 0; round < program.rounds; round += ROUNDS_TOGETHER) {
        steps += ROUNDS_TOGETHER * team.size;
#pragma unroll
        for (int k = 0; k < ROUNDS_TOGETHER; k++) {
            uint64_t word = next[k];
            lane_step step = {(uint16_t)word, (uint16_t)(word >> 16), (uint16_t)(word >> 32),
                              (uint16_t)(word >> 48)};
            next[k] = steps[k * team.size];
            if (team.live && step.to != NO_CELL)
                perform(step);
            __syncwarp();
        }
    }
}

/* Many loads are under way before the first store, which the compiler would not let them pass. */
template <typename T, typename Read>
DEVICE void fill_cells(const lane_plan &plan, const lane_team &team, T *cell, Read read)
{
    enum { TOGETHER = 128 / sizeof(wide_of<T>) };
    for (int first = team.lane; team.live && first < plan.cells; first += TOGETHER * team.size) {
        T values[TOGETHER];
#pragma unroll
        for (int k = 0; k < TOGETHER; k++)
            values[k] = read(min(first + k * team.size, plan.cells - 1));
#pragma unroll
        for (int k = 0; k < TOGETHER; k++)
            if (first + k * team.size < plan.cells)
                cell[first + k * team.size] = values[k];
    }
}

/* Where row p's other entry of D lies. */
template <typename T>
DEVICE T &beside(const lane_plan &plan, T *cell, int p)
{
    return cell[plan.cells - plan.n + p];
}

template <typename T>
DEVICE void invert_pair(const lane_plan &plan, const nz_pivoting &pivoting, int p, T *cell,
                        nz_factor_report &found)
{
    pivot_pair<T> inverse =
        take_pair(plan.kind, pivoting, cell[p], beside(plan, cell, p), cell[p + 1], found);
    cell[p] = inverse.first;
    cell[p + 1] = inverse.second;
    beside(plan, cell, p) = inverse.above;
    beside(plan, cell, p + 1) = inverse.below;
}

DEVICE nz_factor_report sum_over(const lane_team &team, nz_factor_report found)
{
    for (int distance = 1; distance < team.size; distance *= 2) {
        found.max_multiplier =
            max_or_nan(found.max_multiplier, shuffle_xor(found.max_multiplier, distance));
        found.breakdown = max((int)found.breakdown, shuffle_xor((int)found.breakdown, distance));
        found.negative += shuffle_xor((int)found.negative, distance);
        found.tiny += shuffle_xor((int)found.tiny, distance);
    }
    return found;
}

template <typename T, bool PAIRS>
static __global__ void __launch_bounds__(WARP)
    factor_in_lanes(const __grid_constant__ lane_plan plan, const void *values,
                    nz_pivoting pivoting, const uint8_t *skip, nz_factor_report *reports)
{
    const lane_team team(plan, plan.factor, skip);
    if (!__any_sync(ALL_LANES, team.live))
        return;
    int cells = team.live ? plan.cells : 0;
    const T *entries = (const T *)values + team.member * plan.entries;
    T *cell = team.room<T>(room_for(plan, 0)),
      *factor = (T *)plan.values + team.member * plan.cells;
    fill_cells(plan, team, cell,
               [&](int k) { return plan.source[k] < 0 ? T{} : entries[plan.source[k]]; });
    nz_factor_report found = {};
    run_program(plan.factor, team, [&](lane_step step) {
        if (step.to != step.c)
            cell[step.to] -= conjugate_if(nz_is_hermitian(plan.kind), cell[step.a]) * cell[step.c] *
                             cell[step.b];
        else if (!PAIRS || step.to == step.a)
            cell[step.to] = take_pivot(plan.kind, pivoting, plan.n - step.to, cell[step.to], found);
        else
            invert_pair(plan, pivoting, step.to, cell, found);
    });
#pragma unroll 4
    for (int k = team.lane; k < cells; k += team.size) {
        int p = plan.pivot[k];
        T value = p == NO_CELL ? cell[k] : cell[k] * cell[p];
        if (PAIRS && p != NO_CELL) /* beside a 1x1 pivot lies a zero */
            value += beside(plan, cell, p) * cell[plan.neighbour[k]];
        factor[k] = value;
        if (p != NO_CELL && plan.kind != NZ_KIND_CHOLESKY)
            found.max_multiplier = max_or_nan(found.max_multiplier, (double)abs1(value));
    }
    found = sum_over(team, found);
    if (team.live && team.lane == 0)
        reports[team.member] = found;
}

template <int COLUMNS, typename T>
DEVICE void divide_by_pair(const lane_plan &plan, const T *cell, int p, T *rows)
{
#pragma unroll
    for (int j = 0; j < COLUMNS; j++) {
        T x = rows[j], y = rows[COLUMNS + j];
        rows[j] = cell[p] * x + beside(plan, cell, p) * y;
        rows[COLUMNS + j] = cell[p + 1] * y + beside(plan, cell, p + 1) * x;
    }
}

/* Solves for COLUMNS columns of x, which go through `unknown` in shared memory. */
template <int COLUMNS, bool PAIRS, typename T>
DEVICE void sweep_columns(const lane_plan &plan, const lane_program &program, const lane_team &team,
                          const T *cell, T *unknown, T *x, int width)
{
    int scalars = team.live ? plan.n * COLUMNS : 0;
    bool hermitian = nz_is_hermitian(plan.kind);
#pragma unroll 4
    for (int k = team.lane; k < scalars; k += team.size)
        unknown[k] = x[k / COLUMNS * width + k % COLUMNS];
    run_program(program, team, [&](lane_step step) {
        T entry = conjugate_if(step.c && hermitian, cell[step.a]),
          *to = unknown + step.to * COLUMNS;
        if (PAIRS && step.to == step.b && step.to != step.a) {
            divide_by_pair<COLUMNS>(plan, cell, step.to, to);
            return;
        }
        T result[COLUMNS];
#pragma unroll
        for (int j = 0; j < COLUMNS; j++) {
            T term = entry * unknown[step.b * COLUMNS + j];
            result[j] = step.to == step.b ? term : to[j] - term;
        }
#pragma unroll
        for (int j = 0; j < COLUMNS; j++)
            to[j] = result[j];
    });
    for (int k = team.lane; k < scalars; k += team.size)
        x[k / COLUMNS * width + k % COLUMNS] = unknown[k];
}

template <typename T, bool PAIRS>
static __global__ void __launch_bounds__(WARP)
    solve_in_lanes(const __grid_constant__ lane_plan plan, lane_program program, void *all,
                   int width, const uint8_t *skip)
{
    const lane_team team(plan, program, skip);
    if (!__any_sync(ALL_LANES, team.live))
        return;
    T *cell = team.room<T>(room_for(plan, min(width, (int)WIDEST_SWEEP))),
      *unknown = cell + plan.cells;
    T *x = (T *)all + team.member * plan.n * width;
    const T *factor = (const T *)plan.values + team.member * plan.cells;
    fill_cells(plan, team, cell, [&](int k) { return factor[k]; });
    for (int first = 0; first + WIDEST_SWEEP <= width; first += WIDEST_SWEEP)
        sweep_columns<WIDEST_SWEEP, PAIRS>(plan, program, team, cell, unknown, x + first, width);
    static_assert(WIDEST_SWEEP == 2);
    if (width % WIDEST_SWEEP)
        sweep_columns<1, PAIRS>(plan, program, team, cell, unknown, x + width - 1, width);
}

static launch_shape shape_of(const nz_factors *factors, const lane_program &program, int columns)
{
    int teams = WARP / program.team;
    return {nz_ceil_div(factors->plan.members, teams), WARP,
            (size_t)teams * room_for(factors->plan, columns) * nz_type_size(factors->type)};
}

nz_status nz_cuda_lanes_factor(nz_context *ctx, nz_factors *factors, const void *values,
                               const nz_pivoting *pivoting, const uint8_t *skip,
                               nz_factor_report *reports)
{
    return launch(ctx, INSTANCE_WITH(factor_in_lanes, factors->type, factors->plan.mate),
                  shape_of(factors, factors->plan.factor, 0), factors->plan, values, *pivoting,
                  skip, reports);
}

nz_status nz_cuda_lanes_solve(nz_context *ctx, const nz_factors *factors, bool transposed, void *x,
                              int width, const uint8_t *skip, void *)
{
    const lane_program &program = factors->plan.solve[transposed];
    return launch(ctx, INSTANCE_WITH(solve_in_lanes, factors->type, factors->plan.mate),
                  shape_of(factors, program, NZ_MIN(width, WIDEST_SWEEP)), factors->plan, program,
                  x, width, skip);
}

template <typename T>
static __global__ void multiply_in_lanes(lane_plan plan, nz_determinant_job job,
                                         const uint8_t *skip, nz_long_product *products)
{
    FOR_EACH_ITEM (m, plan.members) {
        const T *cell = (const T *)plan.values + m * plan.cells;
        products[m] = multiply_pivots_of(job, skip, m, plan.n, [&](int p) {
            int way = plan.mate ? plan.mate[p] : 0;
            if (way > 0)
                return cell[p] * cell[p + 1] - beside(plan, cell, p) * beside(plan, cell, p + 1);
            return way < 0 ? make<T>(1) : cell[p];
        });
    }
}

nz_status nz_cuda_lanes_multiply_pivots(nz_context *ctx, const nz_determinant_job *job,
                                        nz_long_product *products)
{
    return fetch_products(ctx, INSTANCE(multiply_in_lanes, job->factors->type), job->factors->plan,
                          job, products);
}
