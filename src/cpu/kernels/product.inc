/* The matrix product that does most of a factorization's work. As in Goto and van de Geijn's, a
 * block of the result stays in registers, one strip of the right factor in the first cache, and the
 * left factor in the second. */

/* The block in registers is STRIPS by GROUP vectors. */
#define GROUP NZ_MIN(LANES, REGISTERS / 4 / PARTS)
#define STRIPS (IS_COMPLEX && REGISTERS == 16 ? 2 : NZ_MIN(REGISTERS * 3 / 4 / PARTS / GROUP, 6))
/* The most columns of the panel that one product takes. */
#define DEPTH 96

/* c[s][j] -= the sum over p of a[s][p] times lane `lane + j` of b[p], for j < count. Meanwhile
 * `depth` vectors from `ahead` are fetched into the second cache. */
INLINE void FN(multiply)(int strips, vec *const *c, const vec *const *a, const vec *b, int lane,
                         int count, int32_t depth, const vec *ahead)
{
    vec sum[STRIPS][GROUP];
    UNROLLED_FOR (int s = 0; s < strips; s++)
        UNROLLED_FOR (int j = 0; j < GROUP; j++)
            sum[s][j] = (vec){0};
    b = (const vec *)((const REAL *)b + lane);
    for (int32_t p = 0; p < depth; p++) {
        __builtin_prefetch(ahead + p, 0, 2);
        UNROLLED_FOR (int j = 0; j < GROUP; j++)
            UNROLLED_FOR (int s = 0; s < strips; s++)
                sum[s][j] = FN(minus)(sum[s][j], a[s][p], FN(get)(b + p, j));
    }
    UNROLLED_FOR (int j = 0; j < GROUP; j++)
        UNROLLED_FOR (int s = 0; s < strips; s++)
            if (j < count)
                c[s][lane + j] = FN(add)(c[s][lane + j], sum[s][j]);
}

/* Strips that the next product will read, which this one fetches. */
typedef struct {
    const vec *strip[2 * NZ_MAX_TILE / LANES];
    int32_t count;
} FN(fetch_list);

INLINE void FN(multiply_groups)(int strips, vec *const *c, const vec *const *a, const vec *b,
                                int count, int32_t depth, FN(fetch_list) * fetch)
{
    for (int lane = 0; lane < count; lane += GROUP) {
        const vec *ahead = fetch && fetch->count ? fetch->strip[--fetch->count] : b;
        FN(multiply)(strips, c, a, b, lane, count - lane, depth, ahead);
    }
}

/* Updates `count` columns, at most LANES, of any number of strips. */
static void FN(multiply_strips)(int32_t strips, vec *const *c, const vec *const *a, const vec *b,
                                int count, int32_t depth, FN(fetch_list) * fetch)
{
    int32_t s = 0;
    for (; strips - s >= STRIPS && strips - s != STRIPS + 1; s += STRIPS)
        FN(multiply_groups)(STRIPS, c + s, a + s, b, count, depth, fetch);
    for (; strips - s >= 2; s += 2)
        FN(multiply_groups)(2, c + s, a + s, b, count, depth, fetch);
    if (s < strips)
        FN(multiply_groups)(1, c + s, a + s, b, count, depth, fetch);
}

/* The right factor: some columns of a strip of the other side, times D. */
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

/* Subtracts from one side what some finished pivots, at most DEPTH, contribute to the given rows
 * and columns. The columns lie all in the panel or all in the update. */
static void FN(update_side)(const front_view *v, int side, nz_span rows, nz_span columns,
                            nz_span pivots, FN(fetch_list) * fetch)
{
    const vec *a[NZ_MAX_TILE / LANES];
    vec *c[NZ_MAX_TILE / LANES];
    alignas(64) vec b[DEPTH];
    int32_t strips = (rows.end - rows.begin) / LANES, first = 0;
    int32_t end = NZ_MIN(columns.end, FN(last_column)(v, columns.begin));
    for (int32_t s = 0; s < strips; s++) {
        a[s] = FN(panel_strip)(v, side, rows.begin + s * LANES) + pivots.begin;
        c[s] = FN(vector_at)(v, side, rows.begin + s * LANES, columns.begin);
    }
    for (int32_t column = columns.begin; column < end; column += LANES) {
        first += rows.begin + first * LANES < column;
        FN(weigh_strip)(v, FN(panel_strip)(v, !side, column), pivots, b);
        FN(multiply_strips)
        (strips - first, c + first, a + first, b, NZ_MIN(LANES, end - column),
         pivots.end - pivots.begin, fetch);
        for (int32_t s = first; s < strips; s++)
            c[s] += LANES;
    }
}

static void FN(list_strips)(const front_view *v, int side, nz_span rows, int32_t column,
                            FN(fetch_list) * fetch)
{
    for (int32_t row = rows.end - LANES; row >= rows.begin; row -= LANES)
        fetch->strip[fetch->count++] = FN(panel_strip)(v, side, row) + column;
}

/* The same for both sides and any number of pivots. Those up to `ready` are finished too, and may
 * be fetched for the next call. */
INLINE void FN(update)(const front_view *v, nz_span rows, nz_span columns, nz_span pivots,
                       int32_t ready)
{
    for (int32_t p = pivots.begin; p < pivots.end; p += DEPTH) {
        nz_span some = {p, NZ_MIN(p + DEPTH, pivots.end)};
        for (int side = 0; side < v->sides; side++) {
            FN(fetch_list) fetch;
            fetch.count = 0;
            nz_span next = side + 1 < v->sides ? some : (nz_span){some.end, ready};
            if (ready && next.end > next.begin) {
                int next_side = (side + 1) % v->sides;
                FN(list_strips)(v, !next_side, columns, next.begin, &fetch);
                FN(list_strips)(v, next_side, rows, next.begin, &fetch);
            }
            FN(update_side)(v, side, rows, columns, some, &fetch);
        }
    }
}

#undef GROUP
#undef STRIPS
#undef DEPTH
