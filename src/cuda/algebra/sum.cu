/* alpha A + beta D. Think of the entries of both merged into one sequence, by row and column, with
 * D's first where they tie. An entry's slot there follows from one search, and two bits a slot say
 * all the rest. So every pass runs over entries, and the lengths of rows do not matter. */
#include "cuda/arrays.cuh"
#include "cuda/primitives.cuh"
#include "cuda/stored.cuh"
#include "cuda/team.cuh"

extern "C" {
#include "core/algebra_ops.h"
}

enum {
    THREADS = 256,
    UNROLL = 4,
    TILE = THREADS * UNROLL,
    FEW_SLOTS = 1 << 20,
    FEW_STRETCHES = 1024
};
enum { GROUPS = 8, STRETCH = GROUPS * WARP }; /* the slots that a warp merges */
enum { BLOCK_SHARE = 32 };

/* The bits of 32 slots. */
struct alignas(8) slot_bits {
    unsigned from_d, tied; /* a tied slot is of D, and shares its cell with the next one */
};

struct merge_plan {
    int64_t slots, stretches, d_entries;
    slot_bits *bits; /* with zeros before the first */
    /* For each stretch the earlier slots of D; then for each the earlier ties, plus d_entries. */
    int64_t *before;
};

/* How many of the earlier slots are of D, and how many are tied. */
struct slot_rank {
    int64_t of_d, ties;
};

DEVICE slot_rank rank_of(const merge_plan &plan, int64_t slot)
{
    const int64_t stretch = slot / STRETCH;
    const slot_bits *bits = plan.bits + stretch * GROUPS, own = plan.bits[slot / WARP];
    int of_d = votes_before(own.from_d, slot % WARP), ties = votes_before(own.tied, slot % WARP);
    for (int group = 0; group < slot % STRETCH / WARP; group++)
        of_d += __popc(bits[group].from_d), ties += __popc(bits[group].tied);
    return {plan.before[stretch] + of_d,
            plan.before[plan.stretches + stretch] - plan.d_entries + ties};
}

/* Sets the bits of a warp's slots, which ascend, with one atomic operation for each group. */
DEVICE void mark_slots(slot_bits *bits, bool active, int64_t slot, bool tied)
{
    for (unsigned left = __ballot_sync(ALL_LANES, active); left;) {
        int first = __ffs(left) - 1;
        int64_t group = shuffle(slot / WARP, first);
        unsigned bit = active && slot / WARP == group ? 1U << slot % WARP : 0;
        uint64_t both = __reduce_or_sync(ALL_LANES, bit) |
                        (uint64_t)__reduce_or_sync(ALL_LANES, tied ? bit : 0) << 32;
        if (lane_index() == first)
            atomicOr((unsigned long long *)&bits[group], (unsigned long long)both);
        left &= ~__ballot_sync(ALL_LANES, bit != 0);
    }
}

/* The row that holds entry p. The warp tries 32 rows at a time. */
DEVICE int32_t search_row(const nz_csr &d, int64_t p)
{
    int64_t low = 0;
    for (int64_t step = d.rows; step > 1;) {
        step = (step + WARP - 1) / WARP;
        int64_t row = low + lane_index() * step;
        low += (__popc(__ballot_sync(ALL_LANES, row < d.rows && d.start[row] <= p)) - 1) * step;
    }
    return (int32_t)low;
}

/* A block places a tile of D's entries. */
static __global__ void __launch_bounds__(THREADS) place_entries(nz_csr a, nz_csr d, merge_plan plan)
{
    __shared__ int32_t row_range[2];
    int64_t first = (int64_t)blockIdx.x * TILE, last = min(first + TILE, plan.d_entries) - 1;
    if (threadIdx.x < 2 * WARP)
        row_range[threadIdx.x / WARP] = search_row(d, threadIdx.x < WARP ? first : last);
    __syncthreads();

    int64_t p[UNROLL];
    int32_t row[UNROLL], col[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        p[u] = min(first + u * THREADS + threadIdx.x, last);
        col[u] = d.col[p[u]];
        row[u] = row_range[0];
    }
    for (int32_t span = row_range[1] - row_range[0] + 1; span > 1; span -= span / 2)
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            row[u] += d.start[row[u] + span / 2] <= p[u] ? span / 2 : 0;

    int64_t q[UNROLL], end[UNROLL], guess[UNROLL];
    int32_t guessed[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) { /* rows are often alike */
        q[u] = a.start[row[u]], end[u] = a.start[row[u] + 1];
        guess[u] = min(q[u] + p[u] - d.start[row[u]], end[u] - 1);
        guessed[u] = guess[u] >= q[u] ? a.col[guess[u]] : -1;
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        bool tied = guessed[u] == col[u], beyond = guessed[u] < col[u];
        if (tied) {
            q[u] = guess[u];
        } else {
            q[u] = first_at_least(a.col, beyond ? guess[u] + 1 : q[u], beyond ? end[u] : guess[u],
                                  col[u]);
            tied = q[u] < end[u] && a.col[q[u]] == col[u];
        }
        mark_slots(plan.bits, first + u * THREADS + threadIdx.x <= last, p[u] + q[u], tied);
    }
}

/* The counts of a stretch, with the ties in the upper half. */
DEVICE int64_t count_stretch(const merge_plan &plan, int64_t stretch)
{
    int64_t counts = 0;
    for (int k = 0; k < GROUPS; k++) {
        slot_bits bits = plan.bits[stretch * GROUPS + k];
        counts += __popc(bits.from_d) + ((int64_t)__popc(bits.tied) << 32);
    }
    return counts;
}

static __global__ void count_bits(merge_plan plan)
{
    FOR_EACH_ITEM (stretch, plan.stretches) {
        int64_t counts = count_stretch(plan, stretch);
        plan.before[stretch] = counts & UINT32_MAX;
        plan.before[plan.stretches + stretch] = counts >> 32;
    }
}

/* The counts and their sums at once, for few stretches. */
static __global__ void __launch_bounds__(FEW_STRETCHES) count_in_one_block(merge_plan plan)
{
    int64_t stretch = threadIdx.x,
            own = stretch < plan.stretches ? count_stretch(plan, stretch) : 0;
    int64_t earlier = team_scan<FEW_STRETCHES, int64_t>(own).before;
    if (stretch < plan.stretches)
        plan.before[stretch] = earlier & UINT32_MAX;
    if (stretch <= plan.stretches)
        plan.before[plan.stretches + stretch] = plan.d_entries + (earlier >> 32);
}

/* Gives each cell of a block's stretches merge(A's entry, D's entry), with E{} for one that is not
 * there or whose array is NULL. The first slot of a tie does the work of both. */
template <typename E, typename Merge>
DEVICE void merge_stretches(const merge_plan &plan, int64_t block, const E *a, const E *d, E *c,
                            Merge merge)
{
    int64_t stretch = block * (THREADS / WARP) + threadIdx.x / WARP, first = stretch * STRETCH;
    if (first >= plan.slots)
        return;
    const slot_bits *bits = plan.bits + stretch * GROUPS;
    int lane = lane_index(), slots = (int)min(plan.slots - first, (int64_t)STRETCH);
    bool reads_d = d != NULL;
    d = reads_d ? d + plan.before[stretch] : d;
    a += first - plan.before[stretch];
    c += first - rank_of(plan, first).ties;

    E from_a[GROUPS], from_d[GROUPS];
    int cell[GROUPS], earlier_d = 0, earlier_ties = 0;
    unsigned carry = bits[-1].tied >> (WARP - 1);
#pragma unroll
    for (int k = 0; k < GROUPS; k++) {
        slot_bits own = bits[k];
        int slot = k * WARP + lane, p = earlier_d + votes_before(own.from_d, lane);
        bool writes = slot < slots && !((own.tied << 1 | carry) >> lane & 1);
        from_a[k] = writes && (~own.from_d | own.tied) >> lane & 1 ? a[slot - p] : E{};
        from_d[k] = reads_d && own.from_d >> lane & 1 ? d[p] : E{};
        cell[k] = writes ? slot - earlier_ties - votes_before(own.tied, lane) : -1;
        earlier_d += __popc(own.from_d), earlier_ties += __popc(own.tied);
        carry = own.tied >> (WARP - 1);
    }
#pragma unroll
    for (int k = 0; k < GROUPS; k++)
        if (cell[k] >= 0)
            c[cell[k]] = merge(from_a[k], from_d[k]);
}

static __global__ void __launch_bounds__(THREADS)
    write_pattern(nz_csr a, nz_csr d, merge_plan plan, int64_t *start, int32_t *col)
{
    merge_stretches(plan, blockIdx.x, a.col, d.col, col,
                    [](int32_t j, int32_t k) { return j | k; });
    FOR_EACH_ITEM (i, a.rows + 1) {
        int64_t slot = a.start[i] + d.start[i];
        start[i] = slot - rank_of(plan, slot).ties;
    }
}

template <typename S>
static __global__ void __launch_bounds__(THREADS)
    add_values(nz_terms terms, merge_plan plan, nz_sparse_view c)
{
    typedef computed_in<S> T;
    T alpha = coefficient<T>(terms.alpha), beta = coefficient<T>(terms.beta);
    unsigned set = blockIdx.x % (unsigned)c.batch, block = blockIdx.x / (unsigned)c.batch;
    const S *a = (const S *)terms.a.values + set * terms.a.batch_stride;
    const S *d = (const S *)terms.d.values + set * terms.d.batch_stride;
    merge_stretches(plan, block, a, nz_reads_addend(&terms) ? d : NULL,
                    (S *)c.values + set * c.batch_stride,
                    [=](S x, S y) { return stored<S>(alpha * loaded(x) + beta * loaded(y)); });
}

/* The cells that a slot stands for, or -1. The second slot of a tie has none. */
struct slot_cells {
    int64_t a, d, c;
};

DEVICE slot_cells cells_of(const merge_plan &plan, int64_t slot, bool reads_d)
{
    const slot_bits own = plan.bits[slot / WARP];
    const unsigned bit = 1U << slot % WARP;
    if (slot >= plan.slots || (own.tied << 1 | plan.bits[slot / WARP - 1].tied >> (WARP - 1)) & bit)
        return {-1, -1, -1};
    const slot_rank before = rank_of(plan, slot);
    return {(~own.from_d | own.tied) & bit ? slot - before.of_d : -1,
            own.from_d & bit && reads_d ? before.of_d : -1, slot - before.ties};
}

/* The same for blocks. A warp takes 32 slots, and a share of the scalars of each. */
template <typename S>
static __global__ void __launch_bounds__(THREADS)
    add_blocks(const __grid_constant__ nz_terms terms, merge_plan plan, nz_sparse_view c,
               int shares)
{
    typedef computed_in<S> T;
    const nz_blocks blocks = c.rows.blocks;
    const int64_t size = nz_block_size(blocks), set = grid_layer();
    const int64_t warp = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / WARP,
                  group = warp / shares;
    if (set >= c.batch || group * WARP >= plan.slots)
        return;
    const slot_cells own = cells_of(plan, group * WARP + lane_index(), nz_reads_addend(&terms));
    const int64_t first = (warp - group * shares) * BLOCK_SHARE;
    const unsigned count = (unsigned)min(size - first, (int64_t)BLOCK_SHARE);
    auto scalar_in = [&](const nz_sparse_view &m, int64_t cell, int64_t k) {
        if (m.rows.blocks.column_major)
            k = nz_in_block(m.rows.blocks, k / blocks.cols, k % blocks.cols);
        return (S *)m.values + set * m.batch_stride + cell * size + k;
    };
#pragma unroll 1
    for (unsigned turn = 0; turn < count; turn += UNROLL) {
        S x[UNROLL], y[UNROLL], *to[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            const unsigned item = (turn + u) * WARP + lane_index(), slot = item / count;
            const slot_cells at = {shuffle(own.a, slot), shuffle(own.d, slot),
                                   shuffle(own.c, slot)};
            const int64_t k = first + (item - slot * count);
            x[u] = slot < WARP && at.a >= 0 ? *scalar_in(terms.a, at.a, k) : S{};
            y[u] = slot < WARP && at.d >= 0 ? *scalar_in(terms.d, at.d, k) : S{};
            to[u] = slot < WARP && at.c >= 0 ? scalar_in(c, at.c, k) : NULL;
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            if (to[u])
                *to[u] = stored<S>(coefficient<T>(terms.alpha) * loaded(x[u]) +
                                   coefficient<T>(terms.beta) * loaded(y[u]));
    }
}

static nz_status mark_and_count(nz_context *ctx, nz_csr a, nz_csr d, const merge_plan *plan)
{
    size_t bytes = (1 + plan->stretches * GROUPS) * sizeof(slot_bits);
    RETURN_IF_FAILED(ctx->backend->zero(ctx, plan->bits - 1, bytes));
    RETURN_IF_FAILED(
        launch(ctx, place_entries, {nz_ceil_div(plan->d_entries, TILE), THREADS}, a, d, *plan));
    if (plan->stretches < FEW_STRETCHES)
        return launch(ctx, count_in_one_block, {1, FEW_STRETCHES}, *plan);
    RETURN_IF_FAILED(launch(ctx, count_bits, shape_for(ctx, plan->stretches), *plan));
    return nz_cuda_prefix_sums(ctx, plan->before, 2 * plan->stretches);
}

static nz_status fetch_cell_count(nz_context *ctx, const merge_plan *plan, int64_t *cells)
{
    int64_t marks = 0;
    RETURN_IF_FAILED(fetch(ctx, &marks, plan->before + 2 * plan->stretches));
    *cells = plan->slots - (marks - plan->d_entries);
    return NZ_OK;
}

/* A small sum makes room for a column in every slot, to wait for the card once and not twice. */
static nz_status find_structure(nz_context *ctx, const nz_terms *terms, nz_pool *pool,
                                nz_symbolic_result *out)
{
    nz_csr a = terms->a.rows.csr, d = terms->d.rows.csr;
    int64_t d_entries = terms->d.rows.map.cells, slots = terms->a.rows.map.cells + d_entries;
    int64_t stretches = slots / STRETCH + 1, groups = 1 + stretches * GROUPS;
    int64_t words = groups + 2 * stretches + a.rows + 2, cells = 0;
    bool small = slots <= FEW_SLOTS && slots * sizeof(int32_t) <= nz_spare_bytes(ctx);
    merge_plan *plan = (merge_plan *)nz_take(ctx, pool, 1, sizeof *plan);
    int64_t *memory = (int64_t *)nz_take_on(ctx, pool, NZ_CUDA, 2 * words + (small ? slots : 0), 4);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    *plan = {slots, stretches, d_entries, (slot_bits *)memory + 1, memory + groups};
    int64_t *start = plan->before + 2 * stretches + 1;
    int32_t *col = (int32_t *)(memory + words);

    RETURN_IF_FAILED(mark_and_count(ctx, a, d, plan));
    if (!small) {
        RETURN_IF_FAILED(fetch_cell_count(ctx, plan, &cells));
        if (!(col = take<int32_t>(ctx, pool, cells)))
            return nz_out_of_memory(ctx);
    }
    int64_t blocks = nz_ceil_div(NZ_MAX(slots, a.rows + 1), THREADS * GROUPS);
    RETURN_IF_FAILED(launch(ctx, write_pattern, {blocks, THREADS}, a, d, *plan, start, col));
    if (small)
        RETURN_IF_FAILED(fetch_cell_count(ctx, plan, &cells));
    *out = {{a.rows, a.cols, start, col}, cells, plan};
    return NZ_OK;
}

static nz_status compute(nz_context *ctx, const nz_terms *terms, const void *kept,
                         const nz_sparse_view *c)
{
    const merge_plan *plan = (const merge_plan *)kept;
    if (nz_terms_have_blocks(terms)) {
        const int64_t shares = nz_ceil_div(nz_block_size(c->rows.blocks), BLOCK_SHARE);
        const int64_t warps = nz_ceil_div(plan->slots, WARP) * shares;
        return launch(ctx, STORED_INSTANCE(add_blocks, c->type),
                      in_layers({nz_ceil_div(warps, THREADS / WARP), THREADS}, c->batch), *terms,
                      *plan, *c, (int)shares);
    }
    launch_shape shape = {nz_ceil_div(plan->slots, THREADS * GROUPS) * c->batch, THREADS};
    return launch(ctx, STORED_INSTANCE(add_values, c->type), shape, *terms, *plan, *c);
}

extern "C" const nz_algebra_ops nz_cuda_sparse_sum = {find_structure, compute, NULL};
