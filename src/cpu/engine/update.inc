/* The typed loops of update.c. */

/* One lane of a vector, whose real and imaginary parts lie apart. */
static inline T FN(lane_of)(const T *vector, int32_t lane, int32_t lanes)
{
    const REAL *parts = (const REAL *)vector + lane;
    return __builtin_choose_expr(IS_COMPLEX, __builtin_complex(parts[0], parts[lanes]), parts[0]);
}

static inline void FN(write_entry)(const nz_update_job *job, int64_t i, int64_t j, T value)
{
    ((T *)job->to)[i + j * job->rows] = (T)((WIDE)value * nz_multiplier(NULL, job->row_scale, i) *
                                            nz_multiplier(NULL, job->col_scale, j));
}

static void FN(read_strip)(const reading *work, int32_t strip)
{
    const nz_factors *plan = work->plan;
    const nz_front *root = work->root;
    const nz_update_job job = *work->job;
    const int32_t lanes = plan->lanes, n = plan->symbolic->n;
    bool hermitian = nz_is_hermitian(plan->kind);
    const T *upper =
        (const T *)plan->arena + (root->update + nz_triangle_size(strip, lanes)) * lanes;
    const T *lower = upper + (plan->sides - 1) * nz_update_size(root, lanes) * lanes;
    int32_t first = strip * lanes, end = NZ_MIN(first + lanes, root->border);
    for (int32_t col = 0; col < end; col++, upper += lanes, lower += lanes) {
        int32_t j = root->position[col] - n;
        for (int32_t row = NZ_MAX(first, col + 1); row < end; row++) {
            int32_t i = root->position[row] - n;
            T above = FN(lane_of)(upper, row - first, lanes);
            FN(write_entry)(&job, i, j, FN(lane_of)(lower, row - first, lanes));
            FN(write_entry)(&job, j, i, hermitian ? CONJ(above) : above);
        }
        if (col >= first) {
            T diagonal = FN(lane_of)(upper, col - first, lanes);
            FN(write_entry)(&job, j, j, hermitian ? RE(diagonal) : diagonal);
        }
    }
}

/* Short strips alternate with long ones, so that equal ranges are equal work. */
static void FN(read_strips)(void *argument, int64_t begin, int64_t end)
{
    const reading *work = argument;
    for (int32_t k = (int32_t)begin; k < end; k++)
        FN(read_strip)(work, k % 2 ? k / 2 : work->strips - 1 - k / 2);
}
