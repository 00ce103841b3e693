/* A product that is repeated follows a script: the rounds of product.cu, recorded with each term's
 * cell. Nothing is left to search for, and the sums keep their order. */
#include "cuda/algebra/cell_index.cuh"
#include "cuda/algebra/rounds.cuh"
#include "cuda/primitives.cuh"
#include "cuda/ptx.cuh"

enum { UNIT = 32, WARPS = THREADS / WARP };

/* The entry of A, and the first of B or D. */
struct alignas(16) team_round {
    uint32_t left[ROUND], right[ROUND];
};

/* `Cells` has a lane's cell in each step, plus 1; 0 if it has no term. */
template <int TEAM, typename Cells>
struct recorded_round {
    enum { BITS = 8 * sizeof(Cells) / ROUND };
    team_round teams[WARP / TEAM];
    Cells lanes[WARP];
};

/* Calls use(the round at a unit of the script), with a byte for each cell if that will do. */
template <int TEAM, typename Use>
DEVICE void with_round_at(const product_job &job, const cell_range &cells, int64_t unit, Use use)
{
    static_assert(CELLS_PER_LANE * SMALL_TEAM <= UINT8_MAX);
    char *at = job.plan.script + unit * UNIT;
    if constexpr (TEAM == WARP)
        if (cells.count > UINT8_MAX)
            return use((recorded_round<TEAM, uint64_t> *)at);
    use((recorded_round<TEAM, uint32_t> *)at);
}

/* A warp's two places in plan.script_start: for its products and for D. The pieces' come first. */
DEVICE int64_t *script_of_warp(const product_job &job, unsigned block)
{
    const int64_t before = job.by_pieces ? 0 : (job.plan.piece_count + WARPS - 1) / WARPS;
    return job.plan.script_start + 2 * ((before + block) * WARPS + threadIdx.x / WARP);
}

template <int TEAM, typename Cells>
DEVICE void record_round(const step<uint32_t> *steps, const cell_index<TEAM> *index, look_up how,
                         const int32_t *right_col, recorded_round<TEAM, Cells> *to)
{
    const int member = team_member<TEAM>();
    int32_t col[ROUND];
    int cell[ROUND];
    team_round team;
    Cells lane = 0;
#pragma unroll
    for (int u = 0; u < ROUND; u++) {
        team.left[u] = steps[u].factor, team.right[u] = (uint32_t)first_entry(steps[u]);
        col[u] = has_entry(steps[u], member) ? right_col[first_entry(steps[u]) + member] : -1;
    }
    find_cells<ROUND>(index, how, col, cell);
#pragma unroll
    for (int u = ROUND - 1; u >= 0; u--)
        lane = lane << to->BITS | (col[u] < 0 ? 0 : cell[u] + 1);
    to->lanes[lane_index()] = lane;
    if (member == 0)
        to->teams[lane_index() / TEAM] = team;
}

/* Without a script it only measures the warp's two parts of one. */
template <int TEAM>
static __global__ void __launch_bounds__(THREADS)
    record_rows(const __grid_constant__ product_job job)
{
    __shared__ step<uint32_t> all_steps[THREADS];
    __shared__ cell_index<TEAM> indices[THREADS / TEAM];
    step<uint32_t> *steps = all_steps + threadIdx.x / TEAM * TEAM;
    cell_index<TEAM> *index = &indices[threadIdx.x / TEAM];
    const nz_terms &terms = job.terms;
    const cell_range cells =
        cells_of<TEAM>(job, ((int64_t)blockIdx.x * THREADS + threadIdx.x) / TEAM);
    const int32_t *col = job.c.rows.csr.col + cells.begin;
    const bool records = job.plan.script && __any_sync(ALL_LANES, cells.count > 0);
    const look_up how = records ? index_cells(index, col, cells.count) : look_up{};
    int64_t *start = script_of_warp(job, blockIdx.x), unit = records ? start[0] : 0;
    const int32_t *right_col = terms.b.rows.csr.col;
    auto visit = [&](const step<uint32_t> *round) {
        with_round_at<TEAM>(job, cells, unit, [&](auto *to) {
            static_assert(sizeof *to % UNIT == 0);
            if (records)
                record_round(round, index, how, right_col, to);
            unit += sizeof *to / UNIT;
        });
        __syncwarp();
    };
    visit_products<TEAM>(
        terms, cells, col, entries_for<TEAM>(terms.a.rows.csr, cells), steps,
        [](int64_t p) { return (uint32_t)p; }, visit);
    const int64_t of_products = unit;
    right_col = terms.d.rows.csr.col;
    if (nz_has_addend(&terms))
        visit_addend<TEAM>(terms, cells, col, steps, 0U, visit);
    if (!job.plan.script && lane_index() == 0)
        start[0] = of_products, start[1] = unit - of_products;
}

static nz_status record(nz_context *ctx, product_job job)
{
    job.by_pieces = true;
    RETURN_IF_FAILED(
        launch(ctx, record_rows<WARP>, shape_for_teams(job.plan.piece_count, WARP, 1), job));
    job.by_pieces = false;
    return launch(ctx, job.plan.team == WARP ? record_rows<WARP> : record_rows<SMALL_TEAM>,
                  shape_for_teams(job.c.rows.csr.rows, job.plan.team, 1), job);
}

/* Copies the starts out of scratch. */
static nz_status keep_script(nz_context *ctx, product_job job, int64_t starts, int64_t units,
                             nz_pool *pool, const void **out)
{
    product_plan *plan = (product_plan *)nz_take(ctx, pool, 1, sizeof *plan);
    int64_t *start = take<int64_t>(ctx, pool, starts + 1);
    job.plan.script = take<char>(ctx, pool, units * UNIT);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(
        ctx->backend->copy(ctx, start, job.plan.script_start, (starts + 1) * sizeof *start));
    job.plan.script_start = start;
    job.plan.script_bytes = units * UNIT;
    *plan = job.plan;
    *out = plan;
    return record(ctx, job);
}

/* A term takes more than a byte. Counting them would cost a good part of a product. */
static bool is_hopeless(const nz_terms *terms, int64_t room)
{
    const nz_rows &a = terms->a.rows, &b = terms->b.rows;
    return (double)a.map.cells * (double)b.map.cells >= (double)room * b.csr.rows;
}

nz_status nz_cuda_write_script(nz_context *ctx, const nz_terms *terms, const nz_rows *c,
                               int64_t room, nz_pool *pool, const void **plan)
{
    product_job job = {*terms, {}, *(const product_plan *)*plan, true};
    job.c.rows = *c;
    const int64_t starts = 2 * WARPS *
                           (shape_for_teams(job.plan.piece_count, WARP, 1).blocks +
                            shape_for_teams(c->csr.rows, job.plan.team, 1).blocks);
    const size_t spare = NZ_MIN(nz_spare_bytes(ctx), ctx->backend->free_bytes(ctx) / 4);
    room = (int64_t)NZ_MIN((size_t)NZ_MAX(room, 0), spare) - (starts + 1) * sizeof(int64_t);
    if (is_hopeless(terms, room) || nz_terms_have_blocks(terms) ||
        (terms->a.rows.map.cells | terms->b.rows.map.cells | terms->d.rows.map.cells) >> 32)
        return NZ_OK;
    int64_t units = 0, *start = take_scratch<int64_t>(ctx, starts + 1);
    if (!(job.plan.script_start = start))
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(record(ctx, job));
    RETURN_IF_FAILED(nz_cuda_prefix_sums(ctx, start, starts));
    RETURN_IF_FAILED(fetch(ctx, &units, start + starts));
    return units > room / UNIT ? NZ_OK : keep_script(ctx, job, starts, units, pool, plan);
}

/* A lane's part of a round. */
template <typename Cells>
struct cue {
    team_round team;
    Cells cells;
};

template <int TEAM, typename Cells>
DEVICE cue<Cells> read_cue(const recorded_round<TEAM, Cells> *round, const void *end)
{
    cue<Cells> own = {};
    if (round < end)
        own = {round->teams[lane_index() / TEAM], round->lanes[lane_index()]};
    return own;
}

/* The next round is read while one is summed, and a long script is asked for some rounds ahead. */
template <int TEAM, typename Cells, typename S, typename T, typename Factor>
DEVICE void follow(const recorded_round<TEAM, Cells> *round, const void *end, const S *right,
                   bool conjugate, T *sums, Factor factor_of)
{
    enum { BITS = recorded_round<TEAM, Cells>::BITS, AHEAD = 4 };
    const int lane = lane_index();
    const S *own_value = right + team_member<TEAM>();
    cue<Cells> own = read_cue(round, end);
#pragma unroll 1
    while (round < end) {
        int cell[ROUND];
        S value[ROUND];
        T factor[ROUND];
#pragma unroll
        for (int k = 0; k < ROUND; k++) {
            cell[k] = own.cells >> k * BITS & ((1 << BITS) - 1);
            value[k] = cell[k] ? own_value[own.team.right[k]] : S{};
            factor[k] = cell[k] ? factor_of(own.team.left[k]) : T{};
        }
        own = read_cue(++round, end);
        if (TEAM == WARP && round + AHEAD < end && lane < (int)sizeof *round / UNIT)
            prefetch_line((const char *)(round + AHEAD) + UNIT * lane);
#pragma unroll
        for (int k = 0; k < ROUND; k++) {
            if (cell[k])
                add_term(&sums[cell[k] - 1], factor[k], conjugate, value[k]);
            __syncwarp();
        }
    }
}

/* Small teams have so few rounds that a warp cannot ask ahead for its own. */
DEVICE void ask_for_later_warps(const product_plan &plan, int64_t first_unit, int64_t past_unit)
{
    enum { LEAD_BYTES = 4 << 20 };
    const int64_t past = NZ_MIN(past_unit * UNIT + LEAD_BYTES, plan.script_bytes);
    for (int64_t at = (first_unit + lane_index()) * UNIT + LEAD_BYTES; at < past; at += WARP * UNIT)
        prefetch_line(plan.script + at);
}

template <typename S, int TEAM>
static __global__ void __launch_bounds__(THREADS)
    follow_script(const __grid_constant__ product_job job)
{
    typedef computed_in<S> T;
    /* The padding puts the teams of a warp into different banks. */
    __shared__ T all_sums[THREADS / TEAM][CELLS_PER_LANE * TEAM + TEAM % WARP];
    T *sums = all_sums[threadIdx.x / TEAM];
    const nz_terms &terms = job.terms;
    const block_role role = role_of_block(job);
    const int64_t *own = script_of_warp(job, role.block), start[] = {own[0], own[1], own[2]};
    const cell_range cells =
        cells_of<TEAM>(job, (int64_t)role.block * (THREADS / TEAM) + threadIdx.x / TEAM);
    if (TEAM < WARP)
        ask_for_later_warps(job.plan, start[0], start[2]);
    const S *left = values_of<S>(terms.a, role.set);
    auto factor_of = [&](uint32_t p) { return conjugate_if(terms.a.conjugate, loaded(left[p])); };
    auto follow_part = [&](int part, const nz_sparse_view &right, auto factor) {
        with_round_at<TEAM>(job, cells, start[part], [&](const auto *round) {
            follow(round, job.plan.script + start[part + 1] * UNIT, values_of<S>(right, role.set),
                   right.conjugate, sums, factor);
        });
    };
    compute_cells<S, TEAM>(
        job, role.set, cells, sums, [&] { follow_part(0, terms.b, factor_of); },
        [&](T beta) { follow_part(1, terms.d, [=](uint32_t) { return beta; }); });
}

template <typename S>
static nz_status run(nz_context *ctx, const product_job *job, int64_t items, int team)
{
    return launch(ctx, team == WARP ? follow_script<S, WARP> : follow_script<S, SMALL_TEAM>,
                  shape_for_teams(items, team, job->c.batch), *job);
}

nz_status nz_cuda_follow_script(nz_context *ctx, const product_job *job, int64_t items, int team)
{
    return STORED_INSTANCE(run, job->c.type)(ctx, job, items, team);
}
