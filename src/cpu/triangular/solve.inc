/* A long row of one column has four sums, to hide the latency of addition. */
typedef struct {
    T part[4];
    int64_t entries; /* that have been passed */
} FN(head);

INLINE void FN(add_four)(FN(head) * head, const int32_t *col, const T *value, int step,
                         const T *unknowns)
{
    const int64_t e = head->entries;
    nz_fetch(value + e * step, step * ENTRIES_AHEAD * (int64_t)sizeof *value);
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++)
        head->part[k] += value[(e + k) * step] * unknowns[col[(e + k) * step]];
    head->entries += 4;
}

/* sum -= the entries col[0], col[step]... times their unknowns. The nearest come last. */
INLINE void FN(subtract_row)(T *restrict sum, int width, FN(head) head, const int32_t *col,
                             const T *value, int64_t count, int step, const T *unknowns)
{
    if (width == 1 && count >= NZ_LONG_ROW) {
        nz_fetch(col, step * ENTRIES_AHEAD * (int64_t)sizeof *col);
        while (head.entries + 4 < count)
            FN(add_four)(&head, col, value, step, unknowns);
        sum[0] -= (head.part[0] + head.part[1]) + (head.part[2] + head.part[3]);
    }
    for (int64_t e = head.entries; e < count; e++) {
        const T *x = unknowns + (int64_t)col[e * step] * width;
#pragma GCC unroll 16
        for (int j = 0; j < width; j++)
            sum[j] -= value[e * step] * x[j];
    }
}

/* The same for row i of a matrix of blocks. Each block has a sum of its own, for the same reason.
 */
INLINE void FN(subtract_blocks)(T *restrict sum, int width, const nz_rows *a, const T *values,
                                int32_t i, int64_t edge, int32_t count, int step, const T *unknowns)
{
    const nz_blocks blocks = a->blocks;
    const nz_half_entry first = nz_half_entry_at(blocks, edge, 0, step < 0);
    const int64_t across = step * nz_in_block(blocks, 0, 1);
    const T *value = values + nz_half_entry_place(blocks, i, first);
    for (int64_t cell = 0; count > 0; count -= blocks.cols, cell += step) {
        const T *x =
            unknowns + ((int64_t)a->csr.col[edge + cell] * blocks.cols + first.across) * width;
        const T *factor = value + cell * nz_block_size(blocks);
        T part[WIDE_BYTES / sizeof(T)] = {0};
        for (int64_t k = 0; k < NZ_MIN(count, blocks.cols); k++) {
#pragma GCC unroll 16
            for (int j = 0; j < width; j++)
                part[j] += factor[k * across] * x[k * step * width + j];
        }
#pragma GCC unroll 16
        for (int j = 0; j < width; j++)
            sum[j] -= part[j];
    }
}

/* A sweep's arrays. The last three members are constants where this is used. */
typedef struct {
    sweep *s;
    nz_rows a;
    const T *values, *b;
    T *unknowns, alpha;
    const int32_t *count;
    int64_t b_down, b_across;
    int32_t rows, without_pivot;
    bool unit, conjugate, has_blocks;
    int width, step;
} FN(system);

INLINE FN(system) FN(system_of)(sweep *s, bool has_blocks, int width, int step)
{
    const nz_triangular_job *job = s->job;
    return (FN(system)){
        .s = s,
        .a = {job->a.rows.csr,
              .blocks = has_blocks ? job->a.rows.blocks : (nz_blocks){1, 1, false}},
        .values = (const T *)job->a.values + s->member * job->a.batch_stride,
        .b = (const T *)job->b.data + s->member * job->b.batch_stride +
             s->column * job->b.col_stride,
        .unknowns = s->work,
        .alpha = (T)CMPLX(job->alpha.re, job->alpha.im),
        .count = s->plan->count,
        .b_down = job->b.row_stride,
        .b_across = job->b.col_stride,
        .rows = (int32_t)job->b.rows,
        .without_pivot = s->plan->first_without_pivot,
        .unit = job->unit,
        .conjugate = IS_COMPLEX && job->a.conjugate,
        .has_blocks = has_blocks,
        .width = width,
        .step = step,
    };
}

/* With conjugated values, the conjugate system is solved; `deliver` undoes that. */
INLINE void FN(open_row)(const FN(system) * t, int64_t i, T *sum)
{
    const int columns = t->width == 1 ? 1 : t->s->columns;
#pragma GCC unroll 16
    for (int j = 0; j < t->width; j++) {
        sum[j] = j < columns ? t->alpha * t->b[i * t->b_down + j * t->b_across] : 0;
        sum[j] = t->conjugate ? CONJ(sum[j]) : sum[j];
    }
}

INLINE void FN(close_row)(const FN(system) * t, int64_t i, int64_t edge, int32_t count, T *sum)
{
    if (!t->unit) {
        const nz_half_entry last = nz_half_entry_at(t->a.blocks, edge, count, t->step < 0);
        T pivot = i < t->without_pivot ? t->values[nz_half_entry_place(t->a.blocks, i, last)] : 0;
        if (pivot == 0)
            nz_atomic_min(&t->s->singular_row, i);
#pragma GCC unroll 16
        for (int j = 0; j < t->width; j++)
            sum[j] /= pivot;
    }
#pragma GCC unroll 16
    for (int j = 0; j < t->width; j++)
        t->unknowns[(int64_t)i * t->width + j] = sum[j];
}

INLINE void FN(solve_row)(const FN(system) * t, int64_t i, FN(head) head)
{
    const int64_t edge = nz_edge_cell(&t->a, i, t->step < 0);
    const int32_t count = t->count[i], *col = t->a.csr.col + edge;
    T sum[WIDE_BYTES / sizeof(T)];
    FN(open_row)(t, i, sum);
    if (t->has_blocks)
        FN(subtract_blocks)(sum, t->width, &t->a, t->values, i, edge, count, t->step, t->unknowns);
    else
        FN(subtract_row)(sum, t->width, head, col, t->values + edge, count, t->step, t->unknowns);
    FN(close_row)(t, i, edge, count, sum);
}

/* The places [begin, end) in the order of elimination. */
INLINE void FN(solve_rows)(const FN(system) t, int64_t begin, int64_t end)
{
    for (int64_t place = begin; place < end; place++)
        FN(solve_row)(&t, t.step < 0 ? t.rows - 1 - place : place, (FN(head)){0});
}

/* All rows of a row of square blocks at once, of which row i comes first. The sums are those of
 * subtract_blocks. */
INLINE void FN(solve_block_row)(const FN(system) * t, int64_t i, int side)
{
    const int step = t->step, corner = step < 0 ? side - 1 : 0;
    const int64_t down = step * nz_in_block(t->a.blocks, 1, 0),
                  across = step * nz_in_block(t->a.blocks, 0, 1);
    const int64_t edge = nz_edge_cell(&t->a, i, step < 0), own = edge + step * (t->count[i] / side);
    T sum[LARGEST_SIDE];
#pragma GCC unroll 4
    for (int r = 0; r < side; r++)
        FN(open_row)(t, i + r * step, &sum[r]);
    for (int64_t cell = edge; cell != own; cell += step) {
        const T *block = t->values + cell * side * side + corner * (side + 1);
        const T *x = t->unknowns + (int64_t)t->a.csr.col[cell] * side + corner;
        nz_fetch(block, step * ENTRIES_AHEAD * (int64_t)sizeof *block);
#pragma GCC unroll 4
        for (int r = 0; r < side; r++) {
            T part = block[r * down] * x[0];
#pragma GCC unroll 4
            for (int k = 1; k < side; k++)
                part += block[r * down + k * across] * x[k * step];
            sum[r] -= part;
        }
    }
    const bool has_diagonal = t->count[i + step] > t->count[i];
#pragma GCC unroll 4
    for (int r = 0; r < side; r++) {
        T part = 0;
#pragma GCC unroll 4
        for (int k = 0; k < r * has_diagonal; k++)
            part +=
                t->values[own * side * side + corner * (side + 1) + r * down + k * across] * sum[k];
        sum[r] -= part;
        FN(close_row)(t, i + r * step, edge, t->count[i + r * step], &sum[r]);
    }
}

INLINE void FN(solve_block_rows)(FN(system) t, int32_t begin, int32_t end, int side)
{
    t.a.blocks.rows = t.a.blocks.cols = side;
    for (int32_t place = begin; place < end; place += side)
        FN(solve_block_row)(&t, nz_mirrored(place, t.rows, t.step < 0), side);
}

static void FN(solve_blocks)(sweep *s, int32_t begin, int32_t end)
{
    const FN(system) t = FN(system_of)(s, true, 1, s->job->upper ? -1 : 1);
    const int side = t.a.blocks.rows == t.a.blocks.cols && !IS_COMPLEX ? t.a.blocks.rows : 0;
    if (side == 2)
        FN(solve_block_rows)(t, begin, end, 2);
    else if (side == 3)
        FN(solve_block_rows)(t, begin, end, 3);
    else if (side == 4)
        FN(solve_block_rows)(t, begin, end, 4);
    else
        FN(solve_rows)(t, begin, end);
}

/* Solves `rows` rows of a script that have `count` entries, and returns the end of their records.
 * The processor cannot foresee a window's rows, so those of the next are asked for, from *later on.
 */
INLINE const int32_t *FN(solve_run)(const FN(system) * t, const int32_t *record, int32_t rows,
                                    int32_t count, row_range *later)
{
    for (; rows > 0; rows--) {
        if (later->begin < later->end) {
            const int64_t i = nz_row_at(later->order, later->begin++, t->rows, t->step < 0);
            __builtin_prefetch(&t->values[t->a.csr.start[i]], 0, 2);
            __builtin_prefetch(&t->b[i * t->b_down], 0, 2);
            __builtin_prefetch(&t->unknowns[i], 1, 2);
        }
        if (count == NZ_LONG_ROW) {
            FN(solve_row)(t, *record++, (FN(head)){0});
            continue;
        }
        T sum = 0;
        FN(open_row)(t, record[0], &sum);
        const int32_t *col = record + (t->step < 0 ? 1 + count : 2);
        const T *values = t->values + record[1];
        FN(subtract_row)(&sum, 1, (FN(head)){0}, col, values, count, t->step, t->unknowns);
        FN(close_row)(t, record[0], record[1], count, &sum);
        record += 2 + count;
    }
    return record;
}

INLINE void FN(follow_script)(const FN(system) t, row_range rows)
{
    const bool is_cached = t.a.csr.start[t.rows] + t.rows < CACHED_WORK;
    row_range later = {rows.order, rows.begin + NZ_MIN(t.s->plan->window, rows.end - rows.begin),
                       .end = is_cached ? 0 : rows.end};
    for (const int32_t *run = rows.script; rows.begin < rows.end;) {
        rows.begin += run[1];
#define OF_LENGTH(n)                                                                               \
    case n:                                                                                        \
        run = FN(solve_run)(&t, run + 2, run[1], n, &later);                                       \
        break;
        switch (IS_COMPLEX ? -1 : run[0]) {
            EACH_SHORT_LENGTH(OF_LENGTH)
        default:
            run = FN(solve_run)(&t, run + 2, run[1], run[0], &later);
        }
#undef OF_LENGTH
    }
}

static void FN(solve_scripted)(sweep *s, row_range rows)
{
    if (s->job->upper)
        FN(follow_script)(FN(system_of)(s, false, 1, -1), rows);
    else
        FN(follow_script)(FN(system_of)(s, false, 1, 1), rows);
}

static void FN(solve_scalars)(sweep *s, int32_t begin, int32_t end)
{
    if (s->job->upper)
        FN(solve_rows)(FN(system_of)(s, false, 1, -1), begin, end);
    else
        FN(solve_rows)(FN(system_of)(s, false, 1, 1), begin, end);
}

static void FN(solve_many_columns)(sweep *s, int32_t begin, int32_t end)
{
    const int width = WIDE_BYTES / sizeof(T), step = s->job->upper ? -1 : 1;
    if (nz_block_size(s->job->a.rows.blocks) > 1)
        FN(solve_rows)(FN(system_of)(s, true, width, step), begin, end);
    else
        FN(solve_rows)(FN(system_of)(s, false, width, step), begin, end);
}

/* Sums as much of row i as subtract_row would in fours, and as the first `known` unknowns allow. */
INLINE FN(head) FN(advance)(const FN(system) * t, FN(head) head, int32_t i, int32_t known)
{
    const int64_t edge = nz_edge_cell(&t->a, i, t->step < 0), count = t->count[i];
    const int32_t *col = t->a.csr.col + edge;
    while (count >= NZ_LONG_ROW && head.entries + 4 < count &&
           nz_mirrored(col[(head.entries + 3) * t->step], t->rows, t->step < 0) < known)
        FN(add_four)(&head, col, t->values + edge, t->step, t->unknowns);
    return head;
}

INLINE void FN(solve_in_turn)(const FN(system) t, row_range rows, const atomic_int *solved,
                              int32_t turn)
{
    const int32_t *row = rows.order + rows.begin, count = rows.end - rows.begin;
    FN(head) heads[NZ_MOST_LATE_ROWS] = {0};
    for (int32_t known = -1; (known = await_rows(solved, known + 1)) < turn;)
        for (int32_t k = 0; k < count; k++)
            heads[k] = FN(advance)(&t, heads[k], row[k], known);
    for (int32_t k = 0; k < count; k++)
        FN(solve_row)(&t, row[k], heads[k]);
}

static void FN(solve_late_rows)(sweep *s, row_range rows, const atomic_int *solved, int32_t turn)
{
    if (s->job->upper)
        FN(solve_in_turn)(FN(system_of)(s, false, 1, -1), rows, solved, turn);
    else
        FN(solve_in_turn)(FN(system_of)(s, false, 1, 1), rows, solved, turn);
}

static void FN(deliver)(void *argument, int64_t begin, int64_t end)
{
    const sweep *s = argument;
    const nz_dense to = s->job->x;
    T *x = (T *)to.data + s->member * to.batch_stride + s->column * to.col_stride;
    const T *unknowns = s->work;
    int64_t width = to.cols == 1 ? 1 : WIDE_BYTES / sizeof(T);
    bool conjugate = IS_COMPLEX && s->job->a.conjugate;
    for (int64_t i = begin; i < end; i++)
        for (int j = 0; j < s->columns; j++) {
            T value = unknowns[i * width + j];
            x[i * to.row_stride + j * to.col_stride] = conjugate ? CONJ(value) : value;
        }
}

static const typed_kernels FN(kernels) = {FN(solve_scalars),      FN(solve_blocks),
                                          FN(solve_many_columns), FN(solve_scripted),
                                          FN(solve_late_rows),    FN(deliver)};
