/* Eliminates what it can of one assembled front: pivots.inc chooses, and schur.inc updates. */
#include "analysis/search/search.h"

#include "core/scalar.h"

#include <string.h>

/* Columns in one task, where a front is large enough to share among idle threads. */
enum { STRIP = 128, SHARED_SIZE = 512 };

#define SWAP(type, a, b)                                                                           \
    do {                                                                                           \
        type swapped_ = (a);                                                                       \
        (a) = (b);                                                                                 \
        (b) = swapped_;                                                                            \
    } while (0)

/* One front's elimination. */
typedef struct {
    const nz_search *search;
    int32_t index;
    nz_search_front *front;
    double threshold, tiny;
} elimination;

typedef struct {
    double magnitude;
    int32_t at; /* -1 if all are zero */
} peak;

/* Records the front's next pivot, which has been swapped into place. */
static void retire(const elimination *e, int32_t match, bool zero)
{
    nz_search_front *f = e->front;
    e->search->outcome[f->col[f->done]] = (nz_search_outcome){e->index, f->done, match, zero};
    f->done++;
}

#define NZ_BODY "analysis/search/schur.inc"
#include "core/each_type.h"

#define NZ_BODY "analysis/search/pivots.inc"
#include "core/each_type.h"

void nz_search_factor_front(const nz_search *search, int32_t index, nz_search_front *front)
{
    static void (*const factor[])(elimination) = NZ_BY_TYPE(factor);
    /* Below this a pivot's inverse would overflow. */
    double least = 4 * (nz_is_single(search->type) ? FLT_MIN : DBL_MIN);
    factor[search->type]((elimination){search, index, front, search->pivoting.threshold,
                                       NZ_MAX(search->pivoting.tiny, least)});
}
