/* A sparse product on the GPU. A team of lanes computes a short row of C in shared memory. A longer
 * row is cut into pieces, each for a warp, so no work space depends on the size of a row. */
#pragma once

#include "cuda/arrays.cuh"
#include "cuda/team.cuh"

extern "C" {
#include "core/algebra_ops.h"
}

enum { SMALL_TEAM = 8, CELLS_PER_LANE = 16, PIECE_CELLS = CELLS_PER_LANE * WARP };

struct alignas(8) row_piece {
    int32_t row, first; /* the cell within the row */
};

struct product_plan {
    int team;            /* for short rows */
    int32_t short_cells; /* the most that such a row has */
    int64_t piece_count;
    row_piece *pieces; /* those that take longest come first */

    char *script;          /* NULL unless the product is repeated; see script.cu */
    int64_t *script_start; /* of each warp's two parts, in units of 32 bytes */
    int64_t script_bytes;
};

/* The columns 32 * key + (each bit of mask). */
struct alignas(8) word {
    int32_t key;
    unsigned mask;
};

/* Packs ascending columns into words, and gives their number. One lane calls visit(word, its index,
 * the index of its first column) for each. The bits of a word are distinct, so its mask is a
 * difference of running sums. */
template <int TEAM, typename Visit>
DEVICE int pack_columns(const int32_t *col, int count, Visit visit)
{
    int member = team_member<TEAM>(), leader = lane_index() - member, words = 0;
    unsigned unclosed = 0; /* the bits so far of a word that began in an earlier round */
    for (int e = member; __any_sync(ALL_LANES, e < count); e += TEAM) {
        int32_t own = e < count ? col[e] : -1, next = e + 1 < count ? col[e + 1] : -1;
        bool closes = (own ^ next) >> 5 != 0;
        unsigned sum = 1U << (own & 31), closers = team_ballot<TEAM>(closes);
#pragma unroll
        for (int distance = 1; distance < TEAM; distance *= 2) {
            unsigned other = __shfl_up_sync(ALL_LANES, sum, distance);
            sum += member >= distance ? other : 0;
        }
        unsigned earlier = closers & ((1U << member) - 1);
        unsigned closed = shuffle(sum, leader + 31 - __clz(earlier | 1));
        unsigned mask = earlier ? sum - closed : sum + unclosed;
        if (closes)
            visit(word{own >> 5, mask}, words + __popc(earlier), e + 1 - __popc(mask));
        words += __popc(closers);
        unclosed = shuffle(closes ? 0 : mask, leader + TEAM - 1);
    }
    return words;
}

nz_status nz_cuda_product_structure(nz_context *ctx, const nz_terms *terms, nz_pool *pool,
                                    nz_symbolic_result *out);
nz_status nz_cuda_write_script(nz_context *ctx, const nz_terms *terms, const nz_rows *c,
                               int64_t room, nz_pool *pool, const void **plan);
