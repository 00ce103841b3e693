/* The triangular solve, by the schedule of its analysis. */
#include "cuda/stored.cuh"
#include "cuda/triangular/schedule.cuh"
#include "cuda/triangular/unknowns.cuh"

enum { WIDE_BYTES = 32, MOST_WORK_BYTES = 1 << 30 };

/* A system is a group of WIDTH columns of one member. A launch solves several, chunk by chunk. */
struct sweep {
    schedule plan;
    nz_triangular_job job;
    int64_t first_system;
    int systems, groups;
    int *tickets; /* starts at -1 */
    void *work;   /* the unknowns of each system, by place */
};

/* Division as two products that are prepared ahead; the first keeps a tiny pivot's inverse finite.
 */
template <typename T>
struct divisor {
    T inverse;
    real_of<T> scale;
};

template <typename T>
DEVICE divisor<T> divisor_of(T pivot)
{
    real_of<T> size = abs1(pivot), scale = size < 0x1p-64F ? 0x1p64F : size > 0x1p64F ? 0x1p-4F : 1;
    return {reciprocal(pivot * scale), scale};
}

/* A block's part of a system. The last three arrays lie in shared memory, and start at `base`. */
template <typename T, int WIDTH>
struct chunk_view {
    const T *values;
    int32_t base, rows;
    unknowns<T, WIDTH> *far;
    unknowns<T, WIDTH> *near; /* the slot before the first holds zeros */
    unknowns<T, WIDTH> *rhs;
    divisor<T> *divisors;
};

struct scheduled_row {
    int64_t bound; /* where it begins in the pattern, or ends if the triangle is the upper one */
    int32_t count, place;
};

DEVICE scheduled_row row_at(const schedule &plan, const nz_triangular_job &job, int32_t place)
{
    const int32_t i = quotient(mirrored(place, plan.rows, job.upper), plan.by_block_rows);
    return {job.a.rows.csr.start[i + job.upper], plan.counts[place], place};
}

DEVICE int32_t row_of(const nz_triangular_job &job, scheduled_row row)
{
    return mirrored(row.place, (int32_t)job.x.rows, job.upper);
}

DEVICE int64_t pivot_place(const nz_triangular_job &job, scheduled_row row)
{
    const nz_blocks blocks = job.a.rows.blocks;
    return nz_half_entry_place(
        blocks, row_of(job, row),
        nz_half_entry_at(blocks, row.bound - job.upper, row.count, job.upper));
}

/* A lane's share of a task. A lane beyond the task's rows has no entries. */
struct lane_share {
    scheduled_row row;
    int index; /* among the row's lanes */
};

/* Lane k has the k-th `listed` element of the order from the task's first on, or 0 past the chunk.
 * The next row that begins in lane 0 is another task's. */
DEVICE lane_share share_of(const sweep &s, int32_t base, unsigned listed)
{
    const unsigned lane = team_member<WARP>(), so_far = ALL_LANES >> (WARP - 1 - lane);
    const unsigned head = listed / MOST_CHUNK_ROWS;
    const bool belongs = (__ballot_sync(ALL_LANES, head == 0) & so_far) == 1;
    const unsigned heads = __reduce_or_sync(ALL_LANES, (unsigned)belongs << head) & so_far;
    const int32_t slot = shuffle(listed, __popc(heads) - 1) % MOST_CHUNK_ROWS;
    return {row_at(s.plan, s.job, base + slot), (int)lane - (WARP - 1 - __clz(heads))};
}

template <typename T>
struct lane_entries {
    int32_t col[ENTRIES_PER_LANE]; /* negative if there is none */
    T value[ENTRIES_PER_LANE];
};

template <bool BLOCKS, typename T>
DEVICE lane_entries<T> load_entries(const sweep &s, const T *values, scheduled_row row,
                                    unsigned first, int lanes)
{
    const nz_triangular_job &job = s.job;
    const nz_blocks blocks = BLOCKS ? job.a.rows.blocks : nz_blocks{1, 1, false};
    const int32_t i = row_of(job, row);
    const int32_t down = BLOCKS ? i - quotient(i, s.plan.by_block_rows) * blocks.rows : 0;
    lane_entries<T> entries;
#pragma unroll
    for (int k = 0; k < ENTRIES_PER_LANE; k++) {
        const unsigned e = first + k * lanes;
        const nz_half_entry at =
            entry_at<BLOCKS>(blocks, s.plan.by_block_cols, row.bound - job.upper, e, job.upper);
        const int64_t p = at.cell * nz_block_size(blocks) + nz_in_block(blocks, down, at.across);
        entries.col[k] = e < (unsigned)row.count ? job.a.rows.csr.col[at.cell] : -1;
        entries.value[k] = e < (unsigned)row.count ? values[p] : make<T>(0);
        entries.col[k] = entries.col[k] * blocks.cols + at.across;
    }
    return entries;
}

template <typename T, int WIDTH>
DEVICE void subtract(unknowns<T, WIDTH> *sum, const T *value, const unknowns<T, WIDTH> *x)
{
#pragma unroll
    for (int j = 0; j < WIDTH; j++)
        sum->of[j] = (sum->of[j] - value[0] * x[0].of[j] - value[1] * x[1].of[j]) -
                     (value[2] * x[2].of[j] + value[3] * x[3].of[j]);
}

/* Subtracts the entries that refer to earlier chunks, and leaves the others, with their slots. */
template <typename T, int WIDTH>
DEVICE void subtract_far(const sweep &s, const chunk_view<T, WIDTH> &chunk,
                         lane_entries<T> *entries, unknowns<T, WIDTH> *sum)
{
    unknowns<T, WIDTH> x[ENTRIES_PER_LANE] = {};
    int32_t place[ENTRIES_PER_LANE];
    T factor[ENTRIES_PER_LANE];
    bool awaited[ENTRIES_PER_LANE], waits;
#pragma unroll
    for (int k = 0; k < ENTRIES_PER_LANE; k++) {
        bool present = entries->col[k] >= 0;
        T value = conjugate_if(s.job.a.conjugate, entries->value[k]);
        place[k] = mirrored(entries->col[k], s.plan.rows, s.job.upper);
        awaited[k] = present && place[k] < chunk.base;
        factor[k] = awaited[k] ? value : make<T>(0);
        entries->value[k] = awaited[k] ? make<T>(0) : value;
        entries->col[k] = present && !awaited[k] ? place[k] - chunk.base : -1;
    }
    do {
#pragma unroll
        for (int k = 0; k < ENTRIES_PER_LANE; k++)
            if (awaited[k])
                x[k] = peek<FAR>(chunk.far + place[k]);
        waits = false;
#pragma unroll
        for (int k = 0; k < ENTRIES_PER_LANE; k++)
            waits |= awaited[k] = is_pending(x[k]);
    } while (__any_sync(ALL_LANES, waits));
    subtract(sum, factor, x);
}

template <typename T, int WIDTH>
DEVICE bool last_column_pending(const unknowns<T, WIDTH> *near, const int32_t *slot)
{
    bool pending = false;
#pragma unroll
    for (int k = 0; k < ENTRIES_PER_LANE; k++)
        pending |=
            is_pending(peek<NEAR>((const unknowns<real_of<T>, 1> *)(near + slot[k] + 1) - 1));
    return pending;
}

template <typename T, int WIDTH>
DEVICE void subtract_near(const chunk_view<T, WIDTH> &chunk, const lane_entries<T> &entries,
                          unknowns<T, WIDTH> *sum)
{
    unknowns<T, WIDTH> x[ENTRIES_PER_LANE];
    /* Waiting warps must leave the shared memory to the one that works. */
    while (WIDTH > 1 && __any_sync(ALL_LANES, last_column_pending(chunk.near, entries.col)))
        yield_warp(0);
    for (;; yield_warp(0)) {
        unsigned leading = 0;
#pragma unroll
        for (int k = 0; k < ENTRIES_PER_LANE; k++) {
            x[k] = peek<NEAR>(chunk.near + entries.col[k]);
            leading = max(leading, leading_word(x[k]));
        }
        if (!__any_sync(ALL_LANES, leading == ~0U))
            break;
    }
    subtract(sum, entries.value, x);
}

template <typename T>
DEVICE T shuffle_across(T value, int distance)
{
    real_of<T> real = __shfl_xor_sync(ALL_LANES, re(value), distance);
    return make<T>(real,
                   scalar<T>::is_complex ? __shfl_xor_sync(ALL_LANES, im(value), distance) : 0);
}

/* The critical path, from the last unknowns that a row needs to its own. No row of the task has
 * more than MOST lanes. */
template <int MOST, typename T, int WIDTH>
DEVICE void finish_rows(const sweep &s, const chunk_view<T, WIDTH> &chunk, lane_share share,
                        const lane_entries<T> &entries, unknowns<T, WIDTH> sum)
{
    int lanes = 1 << lane_bits(share.row.count), slot = share.row.place - chunk.base;
    divisor<T> by = s.job.unit ? divisor<T>{} : chunk.divisors[slot];
    subtract_near(chunk, entries, &sum);
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
        T x = sum.of[j];
#pragma unroll
        for (int distance = 1; distance < MOST; distance *= 2) {
            T other = shuffle_across(x, distance);
            if (distance < lanes)
                x += other;
        }
        if (!s.job.unit)
            x = x * by.inverse * by.scale;
        sum.of[j] = is_pending(x) ? make<T>(NAN, NAN) : x;
    }
    if (share.index == 0)
        post<NEAR>(chunk.near + slot, sum);
    __syncwarp();
    if (share.index == 0)
        post<FAR>(chunk.far + share.row.place, sum);
}

template <bool BLOCKS, typename T, int WIDTH>
DEVICE void solve_task(const sweep &s, const chunk_view<T, WIDTH> &chunk, lane_share share)
{
    enum { STEP = WARP * ENTRIES_PER_LANE };
    scheduled_row row = share.row;
    int lanes = 1 << lane_bits(row.count);
    row.count = share.index < lanes ? row.count : 0;
    lane_entries<T> entries = load_entries<BLOCKS>(s, chunk.values, row, share.index, lanes);

    unknowns<T, WIDTH> sum =
        share.index == 0 ? chunk.rhs[row.place - chunk.base] : unknowns<T, WIDTH>{};
    int widest = shuffle(lanes, 0);
    for (unsigned done = STEP, longest = shuffle(row.count, 0); done < longest; done += STEP) {
        lane_entries<T> next = load_entries<BLOCKS>(s, chunk.values, row, done + share.index, WARP);
        subtract_far(s, chunk, &entries, &sum);
        subtract_near(chunk, entries, &sum);
        entries = next;
    }
    subtract_far(s, chunk, &entries, &sum);
    if (WIDTH == 1 && widest <= 2)
        finish_rows<2>(s, chunk, share, entries, sum);
    else if (widest <= 4)
        finish_rows<4>(s, chunk, share, entries, sum);
    else if (WIDTH == 1 && widest <= 8)
        finish_rows<8>(s, chunk, share, entries, sum);
    else
        finish_rows<WARP>(s, chunk, share, entries, sum);
}

/* Warps take turns. Three loads lead to a share, and each starts a turn before it is needed. */
template <bool BLOCKS, typename T, int WIDTH>
DEVICE void solve_tasks(const sweep &s, const chunk_view<T, WIDTH> &chunk, int count)
{
    const int warps = blockDim.x / WARP;
    auto first_of = [&](int task) -> int {
        return task > 0 && task < count ? s.plan.tasks[chunk.base + task] : 0;
    };
    auto listed_from = [&](int first) -> unsigned {
        const int k = first + team_member<WARP>();
        return k < chunk.rows ? s.plan.order[chunk.base + k] : 0;
    };
    int turn = threadIdx.x / WARP, first = first_of(turn + 2 * warps);
    unsigned listed = listed_from(first_of(turn + warps));
    lane_share next = share_of(s, chunk.base, listed_from(first_of(turn)));
    for (; turn < count; turn += warps) {
        const lane_share share = next;
        next = share_of(s, chunk.base, listed);
        listed = listed_from(first);
        first = first_of(turn + 3 * warps);
        solve_task<BLOCKS>(s, chunk, share);
    }
}

/* The columns of B or X that a system has. */
DEVICE nz_dense part_of(nz_dense view, int64_t member, int64_t column, size_t size)
{
    view.data = (char *)view.data + (member * view.batch_stride + column * view.col_stride) * size;
    view.cols -= column;
    return view;
}

template <typename T, int WIDTH>
DEVICE void read_chunk(const sweep &s, const chunk_view<T, WIDTH> &chunk, nz_dense b)
{
    const nz_triangular_job &job = s.job;
    if (threadIdx.x == 0)
        chunk.near[-1] = {};
    for (int k = threadIdx.x; k < chunk.rows; k += blockDim.x) {
        const T *row =
            (const T *)b.data + mirrored(chunk.base + k, s.plan.rows, job.upper) * b.row_stride;
        memset(&chunk.near[k], 0xff, sizeof *chunk.near);
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            chunk.rhs[k].of[j] =
                j < b.cols ? coefficient<T>(job.alpha) * row[j * b.col_stride] : make<T>(0);
        if (!job.unit) {
            const T pivot = chunk.values[pivot_place(job, row_at(s.plan, job, chunk.base + k))];
            chunk.divisors[k] = divisor_of(conjugate_if(job.a.conjugate, pivot));
        }
    }
}

template <typename T, int WIDTH>
DEVICE void write_chunk(const sweep &s, const chunk_view<T, WIDTH> &chunk, nz_dense x)
{
    for (int k = threadIdx.x; __any_sync(ALL_LANES, k < chunk.rows); k += blockDim.x) {
        unknowns<T, WIDTH> found;
        while (__any_sync(ALL_LANES,
                          is_pending(found = peek<NEAR>(chunk.near + (k < chunk.rows ? k : -1)))))
            yield_warp(100);
        T *row = (T *)x.data + mirrored(chunk.base + k, s.plan.rows, s.job.upper) * x.row_stride;
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            if (k < chunk.rows && j < x.cols)
                row[j * x.col_stride] = found.of[j];
    }
}

template <bool BLOCKS, typename T, int WIDTH>
static __global__ void __launch_bounds__(MOST_THREADS) solve_chunks(const __grid_constant__ sweep s)
{
    const nz_triangular_job &job = s.job;
    int ticket = take_ticket(s.tickets) + 1, index = ticket / s.systems, own = ticket % s.systems;
    int64_t system = s.first_system + own, member = system / s.groups;
    int64_t column = (system - member * s.groups) * WIDTH;
    if (!job.unit && job.singular_row[job.a.batch > 1 ? member : 0] >= 0)
        return;
    chunk_view<T, WIDTH> chunk;
    chunk.values = (const T *)job.a.values + member * job.a.batch_stride;
    chunk.base = index * s.plan.chunk_rows;
    chunk.rows = min(s.plan.chunk_rows, s.plan.rows - chunk.base);
    chunk.far = (unknowns<T, WIDTH> *)s.work + (int64_t)own * s.plan.rows;
    chunk.near = (unknowns<T, WIDTH> *)dynamic_shared_memory() + 1;
    chunk.rhs = chunk.near + s.plan.chunk_rows;
    chunk.divisors = (divisor<T> *)(chunk.rhs + s.plan.chunk_rows);

    const int tasks = s.plan.tasks[chunk.base];
    read_chunk(s, chunk, part_of(job.b, member, column, sizeof(T)));
    __syncthreads();
    solve_tasks<BLOCKS>(s, chunk, tasks);
    write_chunk(s, chunk, part_of(job.x, member, column, sizeof(T)));
}

/* Lowers singular_row, as unsigned numbers. */
template <typename T>
static __global__ void check_pivots(schedule plan, nz_triangular_job job)
{
    FOR_EACH_ITEM (item, plan.rows * job.a.batch) {
        int64_t set = job.a.batch > 1 ? item / plan.rows : 0;
        scheduled_row row = row_at(plan, job, (int32_t)(item - set * plan.rows));
        int32_t i = row_of(job, row);
        const T *pivot = (const T *)job.a.values + set * job.a.batch_stride + pivot_place(job, row);
        if (i == plan.first_without_pivot || (i < plan.first_without_pivot && abs1(*pivot) == 0))
            atomicMin((unsigned long long *)job.singular_row + set, (unsigned long long)i);
    }
}

template <typename T, int WIDTH>
static nz_status solve_systems(nz_context *ctx, const schedule *plan, const nz_triangular_job *job)
{
    enum { SLOT = sizeof(unknowns<T, WIDTH>), TICKET_BYTES = 64 };
    sweep s = {*plan, *job, 0, 0, (int)nz_ceil_div(job->x.cols, WIDTH), NULL, NULL};
    int64_t systems = s.groups * job->x.batch, system_bytes = (int64_t)plan->rows * SLOT;
    int64_t room = (int64_t)NZ_MIN(nz_memory_left(ctx) / 4, (size_t)MOST_WORK_BYTES);
    int64_t at_once = NZ_MAX(1, NZ_MIN(systems, room / system_bytes));
    if (!(s.tickets = (int *)nz_scratch(ctx, 1, TICKET_BYTES + at_once * system_bytes)))
        return nz_out_of_memory(ctx);
    auto kernel = nz_block_size(job->a.rows.blocks) > 1 ? solve_chunks<true, T, WIDTH>
                                                        : solve_chunks<false, T, WIDTH>;
    s.work = (char *)s.tickets + TICKET_BYTES;
    for (; s.first_system < systems; s.first_system += at_once) {
        s.systems = (int)NZ_MIN(at_once, systems - s.first_system);
        launch_shape shape = {(int64_t)plan->chunks * s.systems, plan->threads,
                              SLOT + plan->chunk_rows *
                                         (2 * SLOT + (job->unit ? 0 : sizeof(divisor<T>)))};
        RETURN_IF_FAILED(
            nz_cuda_fill(ctx, s.tickets, 0xff, TICKET_BYTES + s.systems * system_bytes));
        RETURN_IF_FAILED(launch(ctx, kernel, shape, s));
    }
    return NZ_OK;
}

template <typename T>
static nz_status solve_in(nz_context *ctx, const schedule *plan, const nz_triangular_job *job)
{
    if (job->singular_row)
        RETURN_IF_FAILED(
            nz_cuda_fill(ctx, job->singular_row, 0xff, job->a.batch * sizeof(int64_t)));
    if (!job->unit)
        RETURN_IF_FAILED(
            launch(ctx, check_pivots<T>, shape_for(ctx, plan->rows * job->a.batch), *plan, *job));
    if (plan->rows == 0 || job->x.cols == 0)
        return NZ_OK;
    return job->x.cols == 1 ? solve_systems<T, 1>(ctx, plan, job)
                            : solve_systems<T, WIDE_BYTES / sizeof(T)>(ctx, plan, job);
}

static nz_status solve(nz_context *ctx, const nz_triangular_job *job, const void *analysis)
{
    return INSTANCE(solve_in, job->a.type)(ctx, (const schedule *)analysis, job);
}

extern "C" const nz_triangular_ops nz_cuda_triangular = {nz_cuda_schedule_triangle, solve};
