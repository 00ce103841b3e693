/* How blocks find their groups of rows in a plan's bins, and how they read a group. */
#pragma once

#include "cuda/products/plan.cuh"

/* Groups whose teams have the same size. A block takes `passes` groups for each of its teams. */
struct section {
    unsigned past_block;
    int past_group;
    short team_log, passes;
};

struct schedule {
    const row_group *groups;
    nz_blocks blocks;
    int groups_per_block_row; /* 0 for scalar cells */
    section sections[11];     /* for teams of up to 1024 */
};

/* What suits a kernel. A team's size is a power of two within the bounds. */
struct appetite {
    int threads, least_team_log;
    double columns_per_lane; /* of a group, for each lane in its team */
    int passes;
};

/* The rows that are multiplied together. */
static inline int group_rows_of(const nz_product_job *job, const bin_plan *plan)
{
    int rows = job->a.rows.blocks.rows, size = nz_is_complex(job->b.type) ? 1 : MOST_GROUP_ROWS;
    while (rows % size)
        size--;
    return rows > 1 ? size : plan->group_rows;
}

/* Returns the number of blocks. */
static inline int64_t make_schedule(const nz_context *ctx, const nz_product_job *job,
                                    const bin_plan *plan, appetite wish, int64_t slabs,
                                    schedule *out)
{
    const nz_blocks blocks = job->a.rows.blocks;
    const int64_t copies = blocks.rows > 1 ? blocks.rows / group_rows_of(job, plan) : 1;
    *out = {plan->groups, blocks, nz_block_size(blocks) > 1 ? (int)copies : 0, {}};

    /* A small product is spread over all of the card, even if a lane then has little to do. */
    double columns = 1, lanes = 1024 * (double)session_of(ctx)->processors;
    for (int k = 0; k < plan->count; k++)
        columns +=
            (double)plan->bins[k].cells * blocks.cols * (double)(copies * slabs * job->batch);
    wish.columns_per_lane = NZ_MIN(wish.columns_per_lane, columns / lanes);
    wish.passes = (int)NZ_MAX(1, NZ_MIN(wish.passes, columns / lanes / wish.columns_per_lane / 8));

    section *last = out->sections;
    int64_t first_block = 0, first_group = 0;
    for (int k = 0; k < plan->count; k++) {
        const bin &own = plan->bins[k];
        double team = (double)own.cells * blocks.cols / (double)own.groups / wish.columns_per_lane;
        int team_log = log2_up((int64_t)NZ_MIN(0.7 * team + 1, wish.threads));
        team_log = NZ_MAX(team_log, wish.least_team_log);
        if (k > 0 && team_log < last->team_log) {
            first_block = last->past_block, first_group = last->past_group;
            (++last)->past_group = (int)first_group;
        }
        last->team_log = (short)team_log;
        last->passes =
            (short)(k == plan->count - 1 && last->past_group == first_group ? wish.passes : 1);
        last->past_group += (int)(own.groups * copies);
        int64_t per_block = (wish.threads >> team_log) * last->passes;
        last->past_block =
            (unsigned)(first_block + nz_ceil_div(last->past_group - first_group, per_block));
    }
    return last->past_block;
}

/* A team's groups are `first`, `first + step`..., `passes` of them, except those from `past` on. */
struct assignment {
    unsigned first, past;
    int step, passes, team_log;
};

DEVICE assignment assignment_of(const schedule &plan, unsigned block)
{
    int k = 0;
    while (block >= plan.sections[k].past_block)
        k++;
    const section own = plan.sections[k], before = k ? plan.sections[k - 1] : section{};
    const int step = blockDim.x >> own.team_log;
    unsigned first = before.past_group + (block - before.past_block) * step * own.passes;
    return {first + (threadIdx.x >> own.team_log), (unsigned)own.past_group, step, own.passes,
            own.team_log};
}

/* A group in scalars. Row r has its values `row_step` after those of the row before. */
struct group_view {
    const int32_t *col;
    int64_t value;
    int row, rows, length, row_step;
};

template <int R>
DEVICE group_view open_group(const nz_csr &a, const schedule &plan, unsigned index, unsigned past)
{
    if (index >= past)
        return {};
    const int copies = plan.groups_per_block_row;
    const unsigned listed = copies > 1 ? index / copies : index;
    const row_group g = plan.groups ? plan.groups[listed]
                                    : row_group{8 * a.start[listed] + 1, (int32_t)listed,
                                                (int32_t)(a.start[listed + 1] - a.start[listed])};
    const int64_t begin = g.begin_and_rows >> 3;
    if (copies == 0)
        return {a.col + begin, begin, g.row, (int)g.begin_and_rows & 7, g.length, g.length};
    const nz_blocks &blocks = plan.blocks;
    const int within = (index - listed * copies) * R;
    return {a.col + begin,
            begin * nz_block_size(blocks) + nz_in_block(blocks, within, 0),
            g.row * blocks.rows + within,
            R,
            g.length * blocks.cols,
            blocks.column_major ? 1 : blocks.cols};
}

/* A group's k-th column, and the place of its value in the first row. */
struct column_place {
    unsigned col;
    int64_t value;
};

DEVICE column_place column_of(const schedule &plan, const group_view &g, unsigned k)
{
    if (plan.groups_per_block_row == 0)
        return {(unsigned)g.col[k], g.value + k};
    const nz_blocks &blocks = plan.blocks;
    const unsigned cell = k / blocks.cols, within = k - cell * blocks.cols;
    return {g.col[cell] * blocks.cols + within,
            g.value + cell * nz_block_size(blocks) + nz_in_block(blocks, 0, within)};
}

/* Calls `body` with the number of a group's rows, as a constant. */
template <typename X, typename Body>
static nz_status with_group_rows(int rows, Body body)
{
    if constexpr (!scalar<X>::is_complex) {
        if (rows == 2)
            return body(std::integral_constant<int, 2>());
        if (rows == 3)
            return body(std::integral_constant<int, 3>());
        if (rows == 4)
            return body(std::integral_constant<int, 4>());
    }
    return body(std::integral_constant<int, 1>());
}
