/* Rows are too short and uneven to be gathered one by one. So what must be gathered is laid out for
 * a window of entries, across rows. Each row then folds its part of the window into one vector, and
 * a transposition leaves each of WIDTH rows in a lane of its own. */
#pragma once

#include "cpu/passes/doubles.h"

enum { WINDOW = PIECE * WIDTH };

/* `count` is at most WIDTH. A table is the quickest way. */
INLINE truths first_lanes(int64_t count)
{
    static const int64_t edge[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    truths lanes;
    memcpy(&lanes, edge + 8 - count, sizeof lanes);
    return lanes;
}

/* At most WIDTH of `count` numbers, and zeros. */
INLINE doubles load_first(const double *from, int64_t count)
{
    if (VECTOR_BYTES == 16 && count >= WIDTH)
        return *(const doubles *)from;
    return load_some_d(from, (int)NZ_MIN(count, WIDTH));
}

INLINE double greatest(doubles x)
{
    UNROLLED_FOR (int step = WIDTH / 2; step > 0; step /= 2)
        x = raised(x, shuffle_d(x, x, lane_numbers_d() ^ step));
    return x[0];
}

/* Lane i of the result is the greatest lane of v[i]. */
INLINE doubles greatest_lanes(doubles *v)
{
    UNROLLED_FOR (int count = WIDTH / 2; count > 0; count /= 2)
        UNROLLED_FOR (int i = 0; i < count; i++)
            v[i] = raised(even_lanes(v[2 * i], v[2 * i + 1]), odd_lanes(v[2 * i], v[2 * i + 1]));
    return v[0];
}

/* A sum with Kahan's compensation. */
typedef struct {
    doubles total, lost;
} careful_sum;

INLINE void add_carefully(careful_sum *sum, doubles piece)
{
    doubles term = piece - sum->lost, total = sum->total + term;
    sum->lost = (total - sum->total) - term;
    sum->total = total;
}

/* Where the rows from `first` on end whose entries fit a window, taking WIDTH rows at a time. */
INLINE int64_t end_of_window(const int64_t *start, int64_t first, int64_t end)
{
    int64_t past = first;
    while (past < end && start[NZ_MIN(past + WIDTH, end)] - start[first] <= WINDOW)
        past += WIDTH;
    return NZ_MIN(past, end);
}

/* The starts of WIDTH rows and the next, of which those after the first `count` are empty. */
INLINE const int64_t *padded_starts(const int64_t *start, int64_t count, int64_t *spare)
{
    if (__builtin_expect(count == WIDTH, 1))
        return start;
    for (int i = 0; i <= WIDTH; i++)
        spare[i] = start[NZ_MIN(i, count)];
    return spare;
}

/* The columns of WIDTH entries from p on, of which at least one exists. */
INLINE const int32_t *columns_from(const nz_operand *a, int64_t p, int32_t *spare)
{
    if (__builtin_expect(p + WIDTH <= a->nnz, 1))
        return a->csr.col + p;
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        spare[i] = a->csr.col[NZ_MIN(p + i, a->nnz - 1)];
    return spare;
}
