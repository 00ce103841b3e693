/* The matrix product that does most of a factorization's work. As in Goto and van de Geijn's, a
 * block of the result stays in registers, a few strips of one factor in the first cache, and the
 * other factor in the second. */

/* The block in registers is STRIPS by GROUP vectors. */
#define GROUP NZ_MIN(LANES, REGISTERS / 4 / PARTS)
#define STRIPS (IS_COMPLEX && REGISTERS == 16 ? 2 : NZ_MIN(REGISTERS * 3 / 4 / PARTS / GROUP, 6))

/* C -= A B^T, with C and A as strips anywhere, and the strips of B one after the other. */
typedef struct {
    vec *c[NZ_MAX_TILE / LANES];
    const vec *a[NZ_MAX_TILE / LANES];
    const vec *b;
    int32_t depth; /* the columns of A and B */

    /* Strips that the next product will read, which this one fetches into the second cache. */
    int32_t coming_count;
    const vec *coming[2 * NZ_MAX_TILE / LANES];
} operands;

/* Updates up to GROUP columns, from `column` to `end`. */
INLINE void FN(multiply_block)(operands *m, int32_t first, int strips, uint32_t column,
                               uint32_t end)
{
    const vec *const *a = m->a + first;
    int32_t depth = m->depth;
    const vec *b = (const vec *)((const REAL *)(m->b + column / LANES * depth) + column % LANES);
    const vec *coming = m->coming_count ? m->coming[--m->coming_count] : b;
    vec sum[STRIPS][GROUP];
    UNROLLED_FOR (int s = 0; s < strips; s++)
        UNROLLED_FOR (int j = 0; j < GROUP; j++)
            sum[s][j] = (vec){0};
    for (int32_t p = 0; p < depth; p++) {
        UNROLLED_FOR (int part = 0; part < PARTS; part++) {
            __builtin_prefetch(&coming[p].part[part], 0, 2);
            __builtin_prefetch(&b[p + 8].part[part]);
        }
        UNROLLED_FOR (int j = 0; j < GROUP; j++)
            UNROLLED_FOR (int s = 0; s < strips; s++)
                sum[s][j] = FN(minus)(sum[s][j], a[s][p], FN(get)(b + p, j));
    }
    UNROLLED_FOR (int s = 0; s < strips; s++) {
        vec *c = m->c[first + s] + column;
        UNROLLED_FOR (uint32_t j = 0; j < GROUP; j++) {
            __builtin_prefetch(c + j + GROUP, 1);
            if (column + GROUP <= end || column + j < end)
                c[j] = FN(add)(c[j], sum[s][j]);
        }
    }
}

INLINE void FN(multiply_across)(operands *m, int32_t first, int strips, nz_span columns)
{
    for (int32_t column = columns.begin; column < columns.end; column += GROUP)
        FN(multiply_block)(m, first, strips, column, columns.end);
}

/* How many of some strips to take at once; a single one is slow, and so is not left over. */
INLINE int32_t FN(next_strips)(int32_t left)
{
    return left >= STRIPS && left != STRIPS + 1 ? STRIPS : NZ_MIN(left, 2);
}

static void FN(multiply)(operands *m, nz_span strips, nz_span columns)
{
    for (int32_t s = strips.begin, count; s < strips.end; s += count) {
        count = FN(next_strips)(strips.end - s);
        if (count == STRIPS)
            FN(multiply_across)(m, s, STRIPS, columns);
        else if (count == 2)
            FN(multiply_across)(m, s, 2, columns);
        else
            FN(multiply_across)(m, s, 1, columns);
    }
}

/* The same where strip s ends after `reach + s * LANES` columns. */
INLINE void FN(multiply_lower)(operands *m, int32_t strips, int32_t columns, int32_t reach)
{
    for (int32_t s = 0, end; s < strips; s = end) {
        end = reach + s * LANES >= columns ? strips : s + FN(next_strips)(strips - s);
        for (int32_t done = 0; s < end && done < columns; s++) {
            nz_span step = {done, NZ_MIN(columns, reach + s * LANES)};
            FN(multiply)(m, (nz_span){s, end}, step);
            done = step.end;
        }
    }
}

/* A strip of B: some columns of a strip of the other side, times D. */
INLINE void FN(weigh_strip)(const front_view *v, const vec *strip, nz_span pivots, vec *weighed)
{
    const T *d = v->d, *d_off = v->d_off;
    const int8_t *mate = v->mate;
    REAL sign = v->sign;
    for (int32_t p = pivots.begin; p < pivots.end; p++) {
        vec w = FN(scale)(FN(mirror_all)(strip[p], sign), d[p]);
        if (mate)
            w = FN(minus)(w, FN(mirror_all)(strip[p + mate[p]], sign), -d_off[p]);
        weighed[p - pivots.begin] = w;
    }
}

INLINE void FN(update_side)(const front_view *v, int side, nz_span rows, nz_span columns,
                            nz_span pivots, operands *m)
{
    int32_t strips = (rows.end - rows.begin) / LANES;
    int32_t count = NZ_MIN(columns.end, FN(last_column)(v, columns.begin)) - columns.begin;
    m->b = v->scratch;
    m->depth = pivots.end - pivots.begin;
    for (int32_t s = 0; s < strips; s++) {
        m->a[s] = FN(panel_strip)(v, side, rows.begin + s * LANES) + pivots.begin;
        m->c[s] = FN(vector_at)(v, side, rows.begin + s * LANES, columns.begin);
    }
    for (int32_t s = 0; s * LANES < count; s++) {
        const vec *strip = FN(panel_strip)(v, !side, columns.begin + s * LANES);
        FN(weigh_strip)(v, strip, pivots, v->scratch + s * m->depth);
    }
    FN(multiply_lower)(m, strips, count, rows.begin + LANES - columns.begin);
}

static void FN(announce)(const front_view *v, int side, nz_span rows, int32_t column, operands *m)
{
    for (int32_t row = rows.end - LANES; row >= rows.begin; row -= LANES)
        m->coming[m->coming_count++] = FN(panel_strip)(v, side, row) + column;
}

/* Subtracts what some finished pivots contribute to some rows and columns, which lie all in the
 * panel or all in the update. Later calls will go on up to pivot `last`, or it is 0. */
static void FN(update)(const front_view *v, nz_span rows, nz_span columns, nz_span pivots,
                       int32_t last)
{
    for (int32_t p = pivots.begin; p < pivots.end; p += NZ_DEPTH) {
        nz_span some = {p, NZ_MIN(p + NZ_DEPTH, pivots.end)};
        for (int side = 0; side < v->sides; side++) {
            operands m;
            m.coming_count = 0;
            int next_side = side + 1 < v->sides;
            int32_t next = next_side ? some.begin : some.end;
            if (next < last) {
                FN(announce)(v, next_side, rows, next, &m);
                FN(announce)(v, !next_side, columns, next, &m);
            }
            FN(update_side)(v, side, rows, columns, some, &m);
        }
    }
}

#undef GROUP
#undef STRIPS
