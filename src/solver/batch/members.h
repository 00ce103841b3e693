/* The state of a batch's members. A GPU takes tens of thousands of them through a step in
 * microseconds, so all that a member without trouble needs is one word of flags, and the host
 * handles those with vector instructions. */
#pragma once

#include <nonzero/solver.h>

enum { NZ_MOST_PLANS = 4 };

typedef uint32_t nz_member_flags;
enum {
    NZ_BUSY = 1 << 0,     /* the present call has yet to finish with it */
    NZ_UNSOLVED = 1 << 1, /* its x or its determinant is yet to be written */

    NZ_HOLDS_VALUES = 1 << 2, /* that are yet to be factored */
    NZ_HOLDS_FACTOR = 1 << 3,
    NZ_HOLDS_EITHER = NZ_HOLDS_VALUES | NZ_HOLDS_FACTOR,

    NZ_SCALED = 1 << 4,   /* its scales descend from those of its plan's leader */
    NZ_RESCALED = 1 << 5, /* and have since had to follow its own values */
    NZ_MAKESHIFT = 1 << 6,
    NZ_CLEARED = 1 << 7,  /* a probe or an examination has shown it to be regular */
    NZ_DOUBTFUL = 1 << 8, /* it waits for an examination */
    NZ_IN_CHECK = 1 << 9, /* its backward error is yet to be read from its check */

    /* Which parts of its record count. */
    NZ_HAS_STATUS = 1 << 10,    /* otherwise it is NZ_OK */
    NZ_HAS_COLUMN = 1 << 11,    /* otherwise none has failed */
    NZ_HAS_CONDITION = 1 << 12, /* otherwise the check's probe gives it */
    NZ_HAS_ERROR = 1 << 13,     /* with the refinements; otherwise they are 0 */

    /* Its home is one of the shared plans, or a solver of its own. */
    NZ_AT_FIRST_PLAN = 1 << 14,
    NZ_ALONE = NZ_AT_FIRST_PLAN << NZ_MOST_PLANS,
    NZ_HOMES = 2 * NZ_ALONE - NZ_AT_FIRST_PLAN,

    /* The plans that did not suit the present values. */
    NZ_TRIED_FIRST_PLAN = NZ_ALONE << 1,
    NZ_TRIED_ALL = (NZ_TRIED_FIRST_PLAN << NZ_MOST_PLANS) - NZ_TRIED_FIRST_PLAN,
};

typedef struct nz_member_record {
    nz_status status;
    int32_t failed_column;
    float condition, backward_error;
    int refinements;
    nz_solver *own; /* kept for its analysis, even while a plan serves */
} nz_member_record;

/* The members that have all of some flags, and none of others. */
typedef struct nz_having {
    nz_member_flags all, none;
} nz_having;

static inline bool nz_has(nz_member_flags flags, nz_having wanted)
{
    return (flags & (wanted.all | wanted.none)) == wanted.all;
}

static inline void nz_change(nz_member_flags *flags, nz_member_flags cleared, nz_member_flags set)
{
    *flags = (*flags & ~cleared) | set;
}

static inline nz_member_flags nz_at_plan(int plan)
{
    return (nz_member_flags)NZ_AT_FIRST_PLAN << plan;
}

static inline nz_member_flags nz_tried_plan(int plan)
{
    return (nz_member_flags)NZ_TRIED_FIRST_PLAN << plan;
}

/* The first home in `flags`, which is NZ_MOST_PLANS for NZ_ALONE. */
static inline int nz_home_of(nz_member_flags flags)
{
    return __builtin_ctz((flags & NZ_HOMES) / NZ_AT_FIRST_PLAN);
}
