/* A team is SIZE consecutive threads that share a piece of work: part of a warp, a warp, or the
 * whole block. All teams of a warp must reach each of these functions together. */
#pragma once

#include "cuda/device.cuh"

#include <type_traits>

enum { WHOLE_BLOCK = 1024 }; /* for a SIZE that only has to tell the block from a warp */

template <int SIZE>
DEVICE int team_member()
{
    return threadIdx.x % SIZE;
}

template <int SIZE>
DEVICE void team_sync()
{
    if (SIZE > WARP)
        __syncthreads();
    else
        __syncwarp();
}

/* Gives the whole block thread 0's value. Also a barrier. */
DEVICE int from_first_thread(int value)
{
    __shared__ int word;
    __syncthreads();
    if (threadIdx.x == 0)
        word = value;
    __syncthreads();
    return word;
}

DEVICE int take_ticket(int *tickets)
{
    return from_first_thread(threadIdx.x == 0 ? atomicAdd(tickets, 1) : 0);
}

/* Bit k is the predicate of member k of a team within a warp. */
template <int SIZE>
DEVICE unsigned team_ballot(bool predicate)
{
    unsigned votes = __ballot_sync(ALL_LANES, predicate);
    return SIZE == WARP ? votes
                        : votes >> (threadIdx.x % WARP / SIZE * SIZE) & ALL_LANES >> (WARP - SIZE);
}

/* How many of the members before `member` have their bit set. */
DEVICE int votes_before(unsigned votes, int member)
{
    return __popc(votes & ((1U << member) - 1));
}

template <typename V>
struct running_sum_of {
    V before, total;
};
typedef running_sum_of<int> running_sum;

template <int SIZE, typename V = int>
DEVICE running_sum_of<V> team_scan(std::common_type_t<V> value)
{
    enum { WIDTH = SIZE < WARP ? SIZE : WARP, WARPS = SIZE / WIDTH };
    int member = team_member<WIDTH>();
    V through = value;
#pragma unroll
    for (int distance = 1; distance < WIDTH; distance *= 2) {
        V other = __shfl_up_sync(ALL_LANES, through, distance);
        through += member >= distance ? other : 0;
    }
    if constexpr (WARPS == 1) {
        return {through - value, shuffle(through, (threadIdx.x | (WIDTH - 1)) % WARP)};
    } else {
        __shared__ V of_warp[WARPS];
        __syncthreads();
        if (member == WARP - 1)
            of_warp[threadIdx.x / WARP] = through;
        __syncthreads();
        running_sum_of<V> warps = team_scan<WARPS, V>(of_warp[member % WARPS]);
        return {shuffle(warps.before, threadIdx.x / WARP) + through - value, warps.total};
    }
}

/* The first of the ascending values [low, high) that is at least `wanted`, or `high`. */
template <typename Index, typename Value, typename At>
DEVICE Index first_at_least(Index low, Index high, Value wanted, At value_at)
{
    while (low < high) {
        Index middle = low + ((high - low) >> 1);
        if (value_at(middle) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

template <typename Index, typename Value>
DEVICE Index first_at_least(const Value *values, Index low, Index high, Value wanted)
{
    return first_at_least(low, high, wanted, [=](Index k) { return values[k]; });
}

/* Gives thread 0 of a block of SIZE all threads' values joined, in a fixed order. */
template <int SIZE, typename V, typename Join>
DEVICE V block_reduce(V value, Join join)
{
    __shared__ V handed[SIZE];
    for (unsigned half = SIZE / 2; half > 0; half /= 2) {
        if (threadIdx.x >= half && threadIdx.x < 2 * half)
            handed[threadIdx.x] = value;
        __syncthreads();
        if (threadIdx.x < half)
            value = join(value, handed[threadIdx.x + half]);
    }
    return value;
}
