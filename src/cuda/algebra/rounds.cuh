/* The order in which a team sums a product of scalars. In a step it takes some entries of one row
 * of B, whose columns differ, so the sums need no atomic operations. A warp's teams take a round of
 * steps together, whose loads are in flight at once. */
#pragma once

#include "cuda/algebra/runs.cuh"

enum { THREADS = 128, ROUND = 4 };

template <typename F>
struct alignas(16) step {
    uint64_t entries; /* the first, with their number in the top byte */
    F factor;
};

template <typename F>
DEVICE int64_t first_entry(const step<F> &s)
{
    return s.entries << 8 >> 8;
}

template <typename F>
DEVICE bool has_entry(const step<F> &s, int member)
{
    return member < (int)(s.entries >> 56);
}

/* Cuts the runs that the members bring into steps, in the members' order, and calls visit(the steps
 * of a round). `steps` is shared memory for TEAM of them. */
template <int TEAM, typename F, typename Visit>
DEVICE void for_each_round(step<F> *steps, scaled_run<F> own, Visit visit)
{
    int member = team_member<TEAM>();
    running_sum count = team_scan<TEAM>((own.count + TEAM - 1) / TEAM);
    for (int most = __reduce_max_sync(ALL_LANES, count.total); most > 0; most -= TEAM) {
#pragma unroll 1
        for (; own.count > 0 && count.before < TEAM; own.begin += TEAM, own.count -= TEAM)
            steps[count.before++] = {own.begin | (uint64_t)min(own.count, TEAM) << 56, own.factor};
        if (member >= count.total)
            steps[member].entries = 0;
        __syncwarp();
#pragma unroll 1
        for (int first = 0; first < min(most, TEAM); first += ROUND)
            visit(steps + first);
        count = {count.before - TEAM, count.total - TEAM};
    }
}

/* A member's next entry of A, and the end of the row. */
struct left_entries {
    int64_t next, end;
};

template <int TEAM>
DEVICE left_entries entries_for(const nz_csr &a, const cell_range &cells)
{
    return {a.start[cells.row] + team_member<TEAM>(), cells.count ? a.start[cells.row + 1] : 0};
}

/* The rounds of A B that reach the cells, whose columns are `col`. A step's factor is
 * factor_of(its entry of A). A visit must end with a barrier of the warp. */
template <int TEAM, typename F, typename Factor, typename Visit>
DEVICE void visit_products(const nz_terms &terms, const cell_range &cells, const int32_t *col,
                           left_entries left, step<F> *steps, Factor factor_of, Visit visit)
{
    for (int64_t p = left.next; __any_sync(ALL_LANES, p < left.end); p += TEAM) {
        scaled_run<F> own = {};
        if (p < left.end)
            own = run_of(terms.b.rows.csr, terms.a.rows.csr.col[p], cells, col, factor_of(p));
        for_each_round<TEAM>(steps, own, visit);
    }
}

/* The same for D. */
template <int TEAM, typename F, typename Visit>
DEVICE void visit_addend(const nz_terms &terms, const cell_range &cells, const int32_t *col,
                         step<F> *steps, F factor, Visit visit)
{
    scaled_run<F> own = {};
    if (team_member<TEAM>() == 0 && cells.count)
        own = run_of(terms.d.rows.csr, cells.row, cells, col, factor);
    for_each_round<TEAM>(steps, own, visit);
}

/* Neighbouring blocks take the same cells of different value sets. */
struct block_role {
    unsigned block, set;
};

DEVICE block_role role_of_block(const product_job &job)
{
    unsigned block = job.c.batch > 1 ? blockIdx.x / (unsigned)job.c.batch : blockIdx.x;
    return {block, blockIdx.x - block * (unsigned)job.c.batch};
}

template <typename S>
DEVICE S *values_of(const nz_sparse_view &m, unsigned set)
{
    return (S *)m.values + set * m.batch_stride;
}

/* Fused by hand, since two kernels must round alike. */
template <typename R>
DEVICE R multiply_add(R a, R b, R sum)
{
    return fma(a, b, sum);
}

template <typename R>
DEVICE complex_of<R> multiply_add(complex_of<R> a, complex_of<R> b, complex_of<R> sum)
{
    return {fma(-a.im, b.im, fma(a.re, b.re, sum.re)), fma(a.im, b.re, fma(a.re, b.im, sum.im))};
}

template <typename S, typename T>
DEVICE void add_term(T *sum, T factor, bool conjugate, S value)
{
    *sum = multiply_add(factor, conjugate_if(conjugate, loaded(value)), *sum);
}

/* Computes and stores a team's cells. The two functions add to `sums` the products, and beta D. */
template <typename S, int TEAM, typename T, typename Products, typename Addend>
DEVICE void compute_cells(const product_job &job, unsigned set, const cell_range &cells, T *sums,
                          Products add_products, Addend add_addend)
{
    const int member = team_member<TEAM>();
#pragma unroll 1
    for (int k = member; k < cells.count; k += TEAM)
        sums[k] = make<T>(0);
    __syncwarp();
    add_products();
    const T alpha = coefficient<T>(job.terms.alpha);
    const bool adds = nz_reads_addend(&job.terms);
    if (adds) {
#pragma unroll 1
        for (int k = member; k < cells.count; k += TEAM)
            sums[k] = multiply_add(alpha, sums[k], T{});
        __syncwarp();
        add_addend(coefficient<T>(job.terms.beta));
    }
#pragma unroll 1
    for (int k = member; k < cells.count; k += TEAM)
        values_of<S>(job.c, set)[cells.begin + k] =
            stored<S>(adds ? sums[k] : multiply_add(alpha, sums[k], T{}));
}

static inline launch_shape shape_for_teams(int64_t items, int team, int64_t sets)
{
    return {nz_ceil_div(items, THREADS / team) * sets, THREADS};
}
