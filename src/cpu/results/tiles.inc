/* Makes the tiles of a dense front's squares, a block of pivots at a time. The engine's block of L
 * is a unit triangle with its rows permuted, so the solve with it ends by permuting columns. */

INLINE int FN(panel_for)(const square_view *v, int side)
{
    return v->sides - 1 - side;
}

static void FN(subtract_side)(const square_view *v, int side, nz_span rows, nz_span columns,
                              nz_span inner, bool fresh)
{
    product m;
    m.c = FN(vector_at)(v, side, rows.begin, columns.begin);
    m.stride = v->stride;
    m.solves = false;
    int32_t end = inner.begin + FN(count_in)(v, inner), p = inner.begin;
    do {
        int32_t depth = end - p > NZ_DEPTH + NZ_BLOCK ? NZ_DEPTH : end - p;
        m.z = FN(vector_at)(v, side, rows.begin, p);
        m.fresh = fresh && p == inner.begin;
        FN(aim_at_panel)(&m, v, FN(panel_for)(v, side), p, depth, columns.begin);
        FN(multiply)(&m, (rows.end - rows.begin) / LANES, FN(count_in)(v, columns));
        p += depth;
    } while (p < end);
}

INLINE nz_span FN(block_at)(int32_t first, nz_span columns)
{
    return (nz_span){first, NZ_MIN(first + NZ_BLOCK, columns.end)};
}

/* Of a diagonal tile only the lower blocks are made, and those on the diagonal only on side 0. */
static void FN(subtract)(const nz_square_job *job, nz_span rows, nz_span columns, nz_span inner,
                         bool fresh)
{
    const square_view v = FN(view_square)(job->plan, job->front, job->square);
    for (int side = 0; side < v.sides; side++) {
        if (rows.begin != columns.begin) {
            FN(subtract_side)(&v, side, rows, columns, inner, fresh);
            continue;
        }
        for (int32_t first = columns.begin; first + side * NZ_BLOCK < rows.end; first += NZ_BLOCK)
            FN(subtract_side)
        (&v, side, (nz_span){first + side * NZ_BLOCK, rows.end}, FN(block_at)(first, columns),
         inner, fresh);
    }
}

static void FN(unpermute)(vec *z, int64_t stride, int32_t strips, const int8_t *moved,
                          int32_t count)
{
    for (int32_t s = 0; s < strips; s++, z += stride) {
        vec held[NZ_BLOCK];
        memcpy(held, z, count * sizeof *z);
        for (int32_t j = 0; j < count; j++)
            z[j + moved[j]] = held[j];
    }
}

/* Solves for a block's columns of some strips, which start at z, with one side of the panel. The
 * terms of the columns after the block and before `end` are subtracted on the way. */
static void FN(solve_block)(const square_view *v, int panel, vec *z, int64_t stride, int32_t strips,
                            nz_span block, int32_t end)
{
    const int8_t *moved = v->plan->diagonal.moved;
    int32_t count = FN(count_in)(v, block);
    product m;
    m.z = m.c = z;
    m.stride = stride;
    m.fresh = false;
    m.solves = true;
    FN(aim_at_panel)(&m, v, panel, block.begin, NZ_MIN(end, v->columns) - block.begin, block.begin);
    FN(multiply)(&m, strips, count);
    if (!moved || panel != v->sides - 1)
        return;
    moved += v->front->diagonal + block.begin;
    if (nz_has_moved_rows(moved))
        FN(unpermute)(z, stride, strips, moved, count);
}

/* The mirror image of `count` columns of a strip, and zeros in the other lanes. */
INLINE void FN(mirror_strip)(const vec *from, int32_t count, REAL sign, vec to[LANES])
{
    UNROLLED_FOR (int i = 0; i < LANES; i++)
        to[i] = i < count ? FN(mirror_all)(from[i], sign) : (vec){0};
    UNROLLED_FOR (int p = 0; p < PARTS; p++) {
        UNROLLED_FOR (int bit = 1; bit < LANES; bit *= 2) {
            ints lanes = FN(lane_numbers)(), low = lanes + (((lanes & bit) != 0) & (LANES - bit));
            UNROLLED_FOR (int i = 0; i < LANES; i++) {
                if (i & bit)
                    continue;
                reals a = to[i].part[p], b = to[i + bit].part[p];
                to[i].part[p] = FN(shuffle)(a, b, low);
                to[i + bit].part[p] = FN(shuffle)(a, b, low + bit);
            }
        }
    }
}

/* Copies LANES by LANES entries of a side to their mirror image, or takes the mean with it. */
INLINE void FN(reflect_strip)(const square_view *v, int side, int32_t row, int32_t column,
                              bool mean)
{
    vec image[LANES], *to = FN(vector_at)(v, !side, column, row);
    int32_t height = FN(count_in)(v, (nz_span){row, row + LANES});
    FN(mirror_strip)(FN(vector_at)(v, side, row, column), v->columns - column, v->sign, image);
    UNROLLED_FOR (int i = 0; i < LANES; i++)
        if (i < height)
            to[i] = mean ? FN(scale)(FN(add)(to[i], image[i]), (REAL)0.5) : image[i];
}

static void FN(reflect)(const square_view *v, int side, nz_span rows, nz_span columns)
{
    for (int32_t column = columns.begin; column < columns.end; column += LANES)
        for (int32_t row = rows.begin; row < rows.end; row += LANES)
            FN(reflect_strip)(v, side, row, column, false);
}

/* By the mean of the two halves; see core/descent.h. */
static void FN(make_symmetric)(const square_view *v, nz_span block)
{
    for (int32_t column = block.begin; column < block.end; column += LANES) {
        for (int32_t row = column; row < block.end; row += LANES)
            FN(reflect_strip)(v, 0, row, column, true);
        FN(reflect)(v, 0, (nz_span){column, column + LANES}, (nz_span){column + LANES, block.end});
    }
}

/* Adds U^-1 D^-1 to a diagonal block of Z. Its mirror image is a solve with the other side. */
static void FN(add_diagonal_term)(const square_view *v, nz_span block)
{
    const nz_diagonal *d = &v->plan->diagonal;
    int32_t count = FN(count_in)(v, block), strips = (block.end - block.begin) / LANES;
    int64_t first = v->front->diagonal + block.begin;
    alignas(NZ_CACHE_LINE) vec term[NZ_BLOCK / LANES * NZ_BLOCK];
    for (int32_t k = 0; k < strips * count; k++)
        term[k] = (vec){0};
    for (uint32_t i = 0; i < (uint32_t)count; i++) {
        vec *diagonal = term + i / LANES * count + i;
        FN(set)(diagonal, i % LANES, ((const T *)d->inverse)[first + i]);
        if (d->mate && d->mate[first + i])
            FN(set)
        (diagonal + d->mate[first + i], i % LANES, ((const T *)d->inverse_off)[first + i]);
    }
    FN(solve_block)(v, 0, term, count, strips, block, block.end);
    for (int32_t row = 0; row < count; row += LANES) {
        for (int32_t column = 0; column < count; column += LANES) {
            vec image[LANES], *to = FN(vector_at)(v, 0, block.begin + column, block.begin + row);
            FN(mirror_strip)(term + row / LANES * count + column, count - column, v->sign, image);
            UNROLLED_FOR (int i = 0; i < LANES; i++)
                if (row + i < count)
                    to[i] = FN(add)(to[i], image[i]);
        }
    }
}

INLINE void FN(solve_rows)(const square_view *v, int side, nz_span rows, nz_span block, int32_t end)
{
    FN(solve_block)
    (v, FN(panel_for)(v, side), FN(vector_at)(v, side, rows.begin, block.begin), v->stride,
     (rows.end - rows.begin) / LANES, block, end);
    if (v->sides == 1 && rows.begin == block.begin)
        FN(make_symmetric)(v, block);
    else
        FN(reflect)(v, side, rows, block);
}

static void FN(finish)(const nz_square_job *job, nz_span rows, nz_span columns)
{
    const square_view v = FN(view_square)(job->plan, job->front, job->square);
    for (int32_t first = (columns.end - 1) & -NZ_BLOCK; first >= columns.begin; first -= NZ_BLOCK) {
        nz_span block = FN(block_at)(first, columns),
                below = {NZ_MAX(rows.begin, block.end), rows.end};
        for (int side = 0; side < v.sides && below.begin < below.end; side++)
            FN(solve_rows)(&v, side, below, block, columns.end);
        if (rows.begin == columns.begin) {
            FN(add_diagonal_term)(&v, block);
            FN(solve_rows)(&v, 0, block, block, columns.end);
        }
    }
}
