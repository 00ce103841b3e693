/* Sparse times dense: a strip of a result's row is summed in registers. The dense matrices are
 * taken as rows of reals, so a real A serves complex ones too. */

typedef struct {
    nz_product_part part;
    int64_t b_pitch, c_pitch, c_step; /* in bytes */
    int parts;                        /* reals in a dense entry */
    reals alpha, alpha_im, beta, beta_im, signs;
    REAL left_sign;
    int64_t fetching_cells;  /* these ask for later ones' dense rows */
    int64_t fetched_columns; /* a mask: the rows take turns in asking for a strided C's lines */
    bool reads, mixes_parts, is_contiguous;
    bool is_plain; /* sums are stored as they are */
} FN(strips);

/* Moves `count` reals between a strided row of C and contiguous memory. */
INLINE void FN(move_strided)(nz_type format, const FN(strips) * s, char *row, char *packed,
                             int count, bool to_row)
{
    const size_t size = FN(bytes)(format, 1);
    const int64_t step = s->c_step, to_second = s->parts == 1 ? step : (int64_t)size;
    const int64_t to_third = s->parts == 1 ? 2 * step : step;
#pragma GCC unroll 4
    for (int i = 0; i < count; i += 2, row += to_third, packed += 2 * size) {
        memcpy(to_row ? row : packed, to_row ? packed : row, size);
        if (i + 1 < count)
            memcpy(to_row ? row + to_second : packed + size,
                   to_row ? packed + size : row + to_second, size);
    }
}

INLINE reals FN(scaled)(nz_type format, const FN(strips) * s, reals sum, const char *old, int count)
{
    reals result = s->alpha * (sum * s->signs);
    if (s->mixes_parts)
        result += s->alpha_im * FN(times_i)(sum * s->signs);
    if (s->reads) {
        reals before = FN(load)(format, old, count);
        result += s->beta * before;
        if (s->mixes_parts)
            result += s->beta_im * FN(times_i)(before);
    }
    return result;
}

INLINE void FN(finish_strip)(nz_type format, const FN(strips) * s, const reals *sum, char *row,
                             int vectors, int count)
{
    if (s->is_plain && count == LANES && !nz_is_half(format)) {
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            ((reals *)row)[v] = sum[v];
        return;
    }
    char packed[STRIP_VECTORS * VECTOR_BYTES], *to = s->is_contiguous ? row : packed;
    if (!s->is_contiguous && s->reads)
        FN(move_strided)(format, s, row, packed, vectors * count, false);
    UNROLLED_FOR (int v = 0; v < vectors; v++) {
        char *place = to + FN(bytes)(format, v * LANES);
        reals result = FN(scaled)(format, s, sum[v], place, count);
        if (count == LANES && !nz_is_half(format) && s->part.fit.bypass_cache)
            FN(stream)(place, result);
        else
            FN(store)(format, place, count, result);
    }
    if (!s->is_contiguous)
        FN(move_strided)(format, s, row, packed, vectors * count, true);
}

/* Adds the entry at `place` and those `below` it, times a strip of one dense row. */
INLINE void FN(add_entries)(nz_type format, const char *dense, const void *values, int64_t place,
                            int64_t below, strip_shape n, reals *sum, reals *by_im)
{
    reals x[STRIP_VECTORS];
    UNROLLED_FOR (int v = 0; v < n.vectors; v++)
        x[v] = FN(load)(format, dense + FN(bytes)(format, v * LANES), n.count);
    UNROLLED_FOR (int r = 0; r < n.rows; r++) {
        const T a = FN(read)(format, values, place + r * below);
        UNROLLED_FOR (int v = 0; v < n.vectors; v++) {
            sum[r * n.vectors + v] += RE(a) * x[v];
            by_im[r * n.vectors + v] += IM(a) * x[v];
        }
    }
}

INLINE void FN(finish_rows)(nz_type format, const FN(strips) * s, int64_t row, int64_t at,
                            strip_shape n, reals *sum, const reals *by_im)
{
    char *c = (char *)s->part.c + row * s->c_pitch + (s->parts == 1 ? at : at / 2) * s->c_step;
    UNROLLED_FOR (int v = 0; v < n.rows * n.vectors * IS_COMPLEX; v++)
        sum[v] += s->left_sign * FN(times_i)(by_im[v]);
    UNROLLED_FOR (int r = 0; r < n.rows; r++, c += s->c_pitch)
        FN(finish_strip)(format, s, sum + r * n.vectors, c, n.vectors, n.count);
}

/* The entries [p, end) of a row. A narrow strip has two sums for each vector, to hide the latency
 * of addition. */
INLINE void FN(add_row)(nz_type format, const FN(strips) * s, const char *b, int64_t p, int64_t end,
                        bool fetches, strip_shape n, reals *sum, reals *by_im)
{
    const int32_t *col = s->part.col;
    const void *values = s->part.values;
    const int64_t pitch = s->b_pitch, bytes = FN(bytes)(format, n.vectors * LANES);
    const int ways = !IS_COMPLEX && n.vectors <= 2 ? 2 : 1;
    const int ahead = n.vectors <= 2 ? NARROW_ROWS_AHEAD : ROWS_AHEAD;
    UNROLLED_FOR (int v = 0; v < ways * n.vectors; v++)
        sum[v] = by_im[v] = (reals){0};
    for (; p + ways <= end; p += ways) {
        if (fetches && ways > 1)
            FN(fetch_stream)(values, FN(bytes)(format, p));
        UNROLLED_FOR (int k = 0; k < ways; k++) {
            const int64_t q = p + k;
            if (fetches)
                nz_fetch_bytes(b + col[q + ahead] * pitch, 0, bytes);
            reals *own = sum + k * n.vectors;
            FN(add_entries)(format, b + col[q] * pitch, values, q, 0, n, own, by_im);
        }
    }
    if (ways > 1 && p < end) {
        if (fetches)
            nz_fetch_bytes(b + col[p + ahead] * pitch, 0, bytes);
        FN(add_entries)(format, b + col[p] * pitch, values, p, 0, n, sum, by_im);
    }
    UNROLLED_FOR (int v = 0; v < (ways - 1) * n.vectors; v++)
        sum[v] += sum[n.vectors + v];
}

/* Shifted rows need few dense rows that the row before did not. */
INLINE void FN(fetch_shifted)(const FN(strips) * s, const char *b, int64_t i, int64_t bytes)
{
    const int32_t *col = s->part.col;
    for (int64_t p = s->part.start[i], end = s->part.start[i + 1]; p < end; p++)
        if (p + 1 == end || col[p + 1] != col[p] + 1)
            UNROLLED_FOR (int64_t at = 0; at < bytes; at += 64)
                nz_fetch(b, (col[p] + (int64_t)SHIFTS_AHEAD) * s->b_pitch + at);
}

/* Rows in runs defeat the processor's prefetching. So each asks for a row of the next bundle. */
INLINE void FN(fetch_next_bundle)(nz_type format, const FN(strips) * s, const char *b, int64_t i)
{
    const int64_t later = i + NZ_MOST_BUNDLED, p = s->part.start[i] + NZ_MOST_PLAIN_ENTRIES / 2;
    nz_fetch(b, later * s->b_pitch);
    nz_fetch(s->part.start, later * (int64_t)sizeof *s->part.start);
    nz_fetch(s->part.values, FN(bytes)(format, p * PARTS));
    nz_fetch(s->part.col, p * (int64_t)sizeof *s->part.col);
    if (!s->part.fit.bypass_cache)
        nz_fetch(s->part.c, later * s->c_pitch + (i & s->fetched_columns) * s->c_step);
}

/* The strip starts `at` reals into the rows. */
INLINE void FN(multiply_rows_strip)(nz_type format, const FN(strips) * s, const nz_row_group *group,
                                    int64_t at, strip_shape n)
{
    const char *b = (const char *)s->part.b + FN(bytes)(format, at);
    const bool is_narrow = n.vectors <= 2, is_far = s->fetching_cells > 0;
    const nz_plain_row *order = is_narrow ? group->order : NULL;
    const bool is_shifted = !is_narrow && is_far && group->is_shifted;
    const int64_t fetched = order || is_shifted ? 0 : s->fetching_cells;
    for (int64_t k = 0; k < group->rows; k++) {
        const int64_t i = group->row + (order ? order[k].row : k);
        const int64_t p = s->part.start[i], end = s->part.start[i + 1];
        reals sum[STRIP_VECTORS], by_im[STRIP_VECTORS];
        if (is_shifted)
            FN(fetch_shifted)(s, b, i, FN(bytes)(format, n.vectors * LANES));
        if (order && is_far)
            FN(fetch_next_bundle)(format, s, b, group->row + k);
        if (end < fetched)
            FN(add_row)(format, s, b, p, end, true, n, sum, by_im);
        else
            FN(add_row)(format, s, b, p, end, false, n, sum, by_im);
        FN(finish_rows)(format, s, i, at, n, sum, by_im);
    }
}

/* Twins load each dense row once for all of them. Of blocks, one column is taken at a time. */
INLINE void FN(multiply_twins_strip)(nz_type format, const FN(strips) * s,
                                     const nz_row_group *group, int64_t at, strip_shape n)
{
    const int64_t pitch = group->width * s->b_pitch, below = group->below, next = group->next;
    const int64_t cells = group->cells;
    const int32_t *col = group->col;
    reals sum[NZ_MOST_TWINS * TWIN_VECTORS], by_im[NZ_MOST_TWINS * TWIN_VECTORS];
    UNROLLED_FOR (int v = 0; v < n.rows * n.vectors; v++)
        sum[v] = by_im[v] = (reals){0};
    for (int64_t j = 0; j < group->width; j++) {
        const char *b =
            (const char *)s->part.b + FN(bytes)(format, at) + (group->offset + j) * s->b_pitch;
        const char *values = FN(entry_at)(format, s->part.values, group->place + j * group->beside);
        for (int64_t k = 0; k < cells; k++)
            FN(add_entries)(format, b + col[k] * pitch, values, k * next, below, n, sum, by_im);
    }
    FN(finish_rows)(format, s, group->row, at, n, sum, by_im);
}

INLINE void FN(multiply_twins)(nz_type format, const FN(strips) * s, const nz_row_group *group,
                               int64_t at, int vectors, int count)
{
    if (group->rows == 2)
        FN(multiply_twins_strip)(format, s, group, at, (strip_shape){2, vectors, count});
    else if (group->rows == 3)
        FN(multiply_twins_strip)(format, s, group, at, (strip_shape){3, vectors, count});
    else if (group->rows == 4)
        FN(multiply_twins_strip)(format, s, group, at, (strip_shape){4, vectors, count});
    else
        FN(multiply_twins_strip)(format, s, group, at, (strip_shape){1, vectors, count});
}

/* Takes the widest strip of the `left` reals, and returns its vectors. Twins have fewer widths, to
 * keep the code small. */
INLINE int FN(multiply_next_strip)(nz_type format, const FN(strips) * s, const nz_row_group *group,
                                   int64_t at, int64_t left)
{
    const int most = STRIP_VECTORS / PARTS, whole = (int)NZ_MIN(left / LANES, most);
    int vectors = 1;
    if (group->col && whole >= TWIN_VECTORS / PARTS)
        FN(multiply_twins)(format, s, group, at, vectors = TWIN_VECTORS / PARTS, LANES);
    else if (group->col)
        FN(multiply_twins)(format, s, group, at, 1, (int)NZ_MIN(left, LANES));
    else if (whole == most)
        FN(multiply_rows_strip)(format, s, group, at, (strip_shape){1, vectors = most, LANES});
    else if (whole >= 4)
        FN(multiply_rows_strip)(format, s, group, at, (strip_shape){1, vectors = 4, LANES});
    else if (whole >= 2)
        FN(multiply_rows_strip)(format, s, group, at, (strip_shape){1, vectors = 2, LANES});
    else if (whole == 1)
        FN(multiply_rows_strip)(format, s, group, at, (strip_shape){1, 1, LANES});
    else
        FN(multiply_rows_strip)(format, s, group, at, (strip_shape){1, 1, (int)left});
    return vectors;
}

INLINE void FN(fetch_twins)(nz_type format, const nz_product_part *part, const nz_row_group *group)
{
    const int64_t bytes = FN(bytes)(format, group->rows * group->cells * group->width * PARTS);
    for (int64_t at = 0; at < NZ_MIN(bytes, STREAM_BYTES_AHEAD); at += 64)
        FN(fetch_stream)(FN(entry_at)(format, part->values, group->place), at);
}

INLINE void FN(multiply_matrix)(const nz_product_part *part, nz_type format)
{
    const nz_product_job *job = part->job;
    const int parts = nz_is_complex(job->c.type) ? 2 : 1;
    const int64_t size = FN(bytes)(format, parts), width = job->c.cols * parts;
    const reals zero = {0};
    FN(strips)
    s = {
        .part = *part,
        .b_pitch = job->b.row_stride * size,
        .c_pitch = job->c.row_stride * size,
        .c_step = job->c.col_stride * size,
        .parts = parts,
        .alpha = zero + (REAL)job->alpha.re,
        .alpha_im = zero + (REAL)job->alpha.im,
        .beta = zero + (REAL)job->beta.re,
        .beta_im = zero + (REAL)job->beta.im,
        .signs = FN(signs)(parts == 2 && job->conjugate_sum ? -1 : 1),
        .left_sign = job->conjugate_left ? -1 : 1,
        .reads = job->beta.re != 0 || job->beta.im != 0,
        .mixes_parts = job->alpha.im != 0 || job->beta.im != 0,
        .is_contiguous = job->c.col_stride == 1 || job->c.cols == 1,
    };
    s.is_plain = s.is_contiguous && !s.reads && !s.mixes_parts && job->alpha.re == 1 &&
                 parts == 1 && !part->fit.bypass_cache;
    if (part->fit.is_far)
        s.fetching_cells = job->a.rows.map.cells - NARROW_ROWS_AHEAD;
    s.fetched_columns = s.is_contiguous ? 0 : NZ_CACHE_LINE / size - 1;
    nz_group_walk walk = nz_walk_groups(part);
    for (nz_row_group group; nz_next_group(&walk, &group);) {
        if (group.col && part->fit.is_large)
            FN(fetch_twins)(format, part, &group);
        for (int64_t at = 0; at < width;)
            at += FN(multiply_next_strip)(format, &s, &group, at, width - at) * LANES;
    }
}
