/* Runs a plan's jobs on a team of threads, without locks or barriers.
 *
 * To factor, threads take the jobs in the plan's order. To solve, each takes a share of
 * neighbouring jobs, which is one stream of memory and the same in its cache every time, and then
 * helps with the other shares. Going up the forest, a job that is not ready is left to whoever
 * finishes its last child; going down, the thread waits. A shared job is a list of tasks that are
 * taken in order and depend only on earlier ones, so they may wait for each other. A thread with
 * nothing else to do takes such tasks. */
#pragma once

#include "cpu/engine/plan.h"

#include <stdatomic.h>

/* How the tasks of one shared job tell each other of their progress. */
typedef struct nz_relay {
    atomic_int *counters;   /* start at zero */
    atomic_bool *abandoned; /* once set, nobody waits any more, and the results are void */
} nz_relay;

/* Both do nothing if `relay` is NULL, as it is when one thread takes the tasks in order. */
void nz_await(const nz_relay *relay, int32_t counter, int32_t least);

static inline void nz_publish(const nz_relay *relay, int32_t counter, int32_t value)
{
    if (relay)
        atomic_store_explicit(&relay->counters[counter], value, memory_order_release);
}

/* With a relay, task `index` of the one front; without, all that there is to do for the fronts. */
typedef struct nz_task {
    nz_span fronts;
    int32_t index, thread;
    const nz_relay *relay;
} nz_task;

typedef void nz_step(const void *work, const nz_task *task);

typedef enum nz_pass_kind { NZ_PASS_FACTOR, NZ_PASS_FORWARD, NZ_PASS_BACKWARD } nz_pass_kind;

typedef struct nz_pass {
    nz_pass_kind kind;
    nz_step *step;
    const void *work;
} nz_pass;

/* The number of tasks that a pass has for a tiled front. */
static inline int32_t nz_count_tasks(const nz_front *front, nz_pass_kind kind, int32_t lanes)
{
    if (kind == NZ_PASS_FACTOR) {
        int64_t tiles = nz_tile_front(front, front->tile, lanes).tiles;
        return (int32_t)(tiles * (tiles + 1) / 2);
    }
    nz_tiling tiling = nz_tile_front(front, NZ_SOLVE_TILE, lanes);
    return kind == NZ_PASS_FORWARD ? tiling.tiles : 1 + tiling.pivot_tiles;
}

/* The memory for a team's state; it is whole cache lines. */
size_t nz_team_bytes(const nz_factors *plan, int threads, int passes);

/* Runs one or two passes over `jobs`, which are whole trees. A factorization reports its progress,
 * and so can be cancelled. */
nz_status nz_run_team(nz_context *ctx, const nz_factors *plan, nz_span jobs, const nz_pass *passes,
                      int pass_count, int threads, void *state);
