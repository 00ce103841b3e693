/* The values of a sparse product, for which each term's cell is looked up. */
#include "cuda/algebra/cell_index.cuh"
#include "cuda/algebra/rounds.cuh"

/* The padding puts the teams of a warp into different banks. */
template <typename T, int TEAM>
struct accumulator {
    step<T> steps[TEAM];
    T sums[CELLS_PER_LANE * TEAM];
    cell_index<TEAM> index;
    char padding[TEAM < WARP ? 32 : 16];
};

template <typename S, typename T, int TEAM>
DEVICE void add_round(accumulator<T, TEAM> *acc, const step<T> *steps, look_up how,
                      const nz_sparse_view &b, unsigned set)
{
    int member = team_member<TEAM>(), cell[ROUND];
    const int32_t *own_col = b.rows.csr.col + member;
    const S *own_value = values_of<S>(b, set) + member;
    int32_t col[ROUND];
    S value[ROUND];
    T factor[ROUND];
#pragma unroll
    for (int u = 0; u < ROUND; u++) {
        step<T> own = steps[u];
        col[u] = has_entry(own, member) ? own_col[first_entry(own)] : -1;
        value[u] = has_entry(own, member) ? own_value[first_entry(own)] : S{};
        factor[u] = own.factor;
    }
    find_cells<ROUND>(&acc->index, how, col, cell);
#pragma unroll
    for (int u = 0; u < ROUND; u++) {
        if (col[u] >= 0)
            add_term(&acc->sums[cell[u]], factor[u], b.conjugate, value[u]);
        __syncwarp();
    }
}

template <typename S, int TEAM>
static __global__ void __launch_bounds__(THREADS)
    multiply_rows(const __grid_constant__ product_job job)
{
    typedef computed_in<S> T;
    __shared__ accumulator<T, TEAM> accumulators[THREADS / TEAM];
    accumulator<T, TEAM> *acc = &accumulators[threadIdx.x / TEAM];
    const nz_terms &terms = job.terms;
    const block_role role = role_of_block(job);
    const cell_range cells =
        cells_of<TEAM>(job, (int64_t)role.block * (THREADS / TEAM) + threadIdx.x / TEAM);
    const left_entries left = entries_for<TEAM>(terms.a.rows.csr, cells);
    const int32_t *col = job.c.rows.csr.col + cells.begin;
    if (!__any_sync(ALL_LANES, cells.count > 0))
        return;
    const look_up how = index_cells(&acc->index, col, cells.count);
    auto factor_of = [&](int64_t p) {
        return conjugate_if(terms.a.conjugate, loaded(values_of<S>(terms.a, role.set)[p]));
    };
    auto add_from = [&](const nz_sparse_view *m) {
        return [=](const step<T> *steps) { add_round<S>(acc, steps, how, *m, role.set); };
    };
    compute_cells<S, TEAM>(
        job, role.set, cells, acc->sums,
        [&] {
            visit_products<TEAM>(terms, cells, col, left, acc->steps, factor_of,
                                 add_from(&terms.b));
        },
        [&](T beta) {
            visit_addend<TEAM>(terms, cells, col, acc->steps, beta, add_from(&terms.d));
        });
}

template <typename S>
static nz_status multiply(nz_context *ctx, const product_job *job, int64_t items, int team)
{
    return launch(ctx, team == WARP ? multiply_rows<S, WARP> : multiply_rows<S, SMALL_TEAM>,
                  shape_for_teams(items, team, job->c.batch), *job);
}

static nz_status compute(nz_context *ctx, const nz_terms *terms, const void *plan,
                         const nz_sparse_view *c)
{
    product_job job = {*terms, *c, *(const product_plan *)plan, true};
    auto run = nz_terms_have_blocks(terms) ? nz_cuda_block_product
               : job.plan.script           ? nz_cuda_follow_script
                                           : STORED_INSTANCE(multiply, c->type);
    RETURN_IF_FAILED(run(ctx, &job, job.plan.piece_count, WARP));
    job.by_pieces = false;
    return run(ctx, &job, c->rows.csr.rows, job.plan.team);
}

extern "C" const nz_algebra_ops nz_cuda_sparse_product = {nz_cuda_product_structure, compute,
                                                          nz_cuda_write_script};
