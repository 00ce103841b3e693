#include "solver/system.h"

#include "core/scalar.h"

static nz_status allocate_scaling(nz_context *ctx, nz_system *system, const nz_csr *shape)
{
    nz_pool *pool = &system->pool;
    double *scales =
        nz_take_on(ctx, pool, ctx->device, (int64_t)shape->rows + shape->cols, sizeof *scales);
    system->findings = nz_take_on(ctx, pool, ctx->device, 1, sizeof *system->findings);
    system->queued_check = nz_take_on(ctx, pool, ctx->device, 1, sizeof *system->queued_check);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    system->reports = &system->findings->report;
    system->row_scale = scales;
    system->col_scale = scales + shape->rows;
    return ctx->backend->zero(ctx, system->queued_check, sizeof *system->queued_check);
}

nz_status nz_system_bind(nz_context *ctx, nz_system *system, nz_pattern *given, nz_type type,
                         bool symmetrize, bool diagonal)
{
    bool is_new = !system->pattern;
    bool self_transposed =
        given->mirrored && !(nz_is_complex(type) && given->info.symmetry == NZ_HERMITIAN);
    nz_status status;
    nz_pattern *pattern = NULL;
    nz_pool value_pool = {0};
    nz_structure structure, host;
    TRY(nz_pattern_complete(ctx, given, symmetrize, diagonal, &pattern));
    TRY(nz_pattern_structure(ctx, pattern, ctx->device, !self_transposed, &structure));
    TRY(nz_pattern_structure(ctx, pattern, NZ_CPU, false, &host));
    if (is_new)
        TRY(allocate_scaling(ctx, system, &structure.csr));
    if (is_new || structure.map.cells != nz_system_nnz(system)) {
        void *values =
            nz_take_on(ctx, &value_pool, ctx->device, structure.map.cells, nz_type_size(type));
        TRY(values ? NZ_OK : nz_out_of_memory(ctx));
        nz_pool_free(&system->value_pool);
        nz_pool_absorb(&system->value_pool, &value_pool);
        system->values = values;
    }
    nz_pattern_share(given);
    nz_pattern_destroy(system->given);
    nz_pattern_destroy(system->twin);
    nz_pattern_destroy(system->pattern);
    system->backend = ctx->backend;
    system->type = type;
    system->given = given;
    system->twin = NULL;
    system->pattern = nz_pattern_share(pattern);
    system->symmetrized = symmetrize;
    system->has_diagonal = diagonal;
    system->self_transposed = self_transposed;
    system->structure = structure;
    system->host = host.csr;
    system->current = system->values;
done:
    nz_pattern_destroy(pattern);
    nz_pool_free(&value_pool);
    return status;
}

void nz_system_free(nz_system *system)
{
    nz_pattern_destroy(system->given);
    nz_pattern_destroy(system->twin);
    nz_pattern_destroy(system->pattern);
    nz_pool_free(&system->value_pool);
    nz_buffer_free(&system->scaled);
    nz_staging_free(&system->staging);
    nz_pool_free(&system->pool);
    *system = (nz_system){0};
}

/* A twin is retained, so its address cannot come to mean another pattern. */
bool nz_system_adopts(nz_context *ctx, nz_system *system, nz_pattern *pattern)
{
    if (pattern == system->given || pattern == system->twin)
        return true;
    bool alike;
    if (nz_pattern_stored_alike(ctx, pattern, system->given, &alike) != NZ_OK || !alike)
        return false;
    nz_pattern_destroy(system->twin);
    system->twin = nz_pattern_share(pattern);
    return true;
}

nz_status nz_system_load(nz_context *ctx, nz_system *system, const nz_sparse *a,
                         const nz_dense *shift)
{
    const nz_matrix_ops *ops = ctx->backend->matrix;
    const nz_entry_map *map = &system->structure.map;
    bool canonical = !map->source && a->pattern->info.entries == map->cells;
    nz_dense entries = a->values, by;
    system->current = system->values;
    if (canonical && !shift && entries.device == ctx->device && nz_is_packed(entries)) {
        system->current = entries.data;
    } else if (canonical) {
        RETURN_IF_FAILED(
            nz_transfer(ctx, &system->staging, entries,
                        nz_vector(ctx->device, system->type, map->cells, system->values)));
    } else {
        RETURN_IF_FAILED(nz_bring_to_device(ctx, &system->staging, entries, &entries));
        RETURN_IF_FAILED(ops->assemble(ctx, map, entries, system->values));
    }
    if (!shift)
        return NZ_OK;
    RETURN_IF_FAILED(nz_bring_to_device(ctx, &system->staging, *shift, &by));
    return ops->shift(ctx, &system->structure.csr, by, system->type, system->values);
}

nz_operand nz_system_operand(const nz_system *system, nz_op op)
{
    const nz_structure *structure = &system->structure;
    const double *rows = system->row_scale, *cols = system->two_sided ? system->col_scale : rows;
    nz_operand a = {.csr = structure->csr,
                    .nnz = structure->map.cells,
                    .type = system->type,
                    .values = system->current,
                    .conjugate = op == NZ_OP_ADJOINT,
                    .row_scale = op == NZ_OP_NONE ? rows : cols,
                    .col_scale = op == NZ_OP_NONE ? cols : rows};
    if (op != NZ_OP_NONE && !system->self_transposed) {
        a.csr = structure->transposed;
        a.origin = structure->csr.start;
        a.offset = structure->offset;
    }
    return a;
}

nz_status nz_system_host_transpose(nz_context *ctx, const nz_system *system, nz_transpose *out)
{
    nz_structure host;
    RETURN_IF_FAILED(nz_pattern_structure(ctx, system->pattern, NZ_CPU, true, &host));
    *out = (nz_transpose){host.transposed, host.offset};
    return NZ_OK;
}

/* Symmetry is measured where the method needs it or the caller declared it. */
static nz_mirror mirror_to_use(const nz_system *system)
{
    if (system->self_transposed)
        return NZ_MIRROR_SAME;
    bool wanted = !system->two_sided || system->pattern->info.symmetry != NZ_GENERAL;
    return wanted ? NZ_MIRROR_LOOK_UP : NZ_MIRROR_NONE;
}

nz_status nz_system_survey(nz_context *ctx, nz_system *system, nz_survey_purpose purpose)
{
    bool keep = purpose != NZ_TO_CHOOSE;
    const nz_matrix_ops *ops = ctx->backend->matrix;
    nz_survey_job job = {.a = nz_system_operand(system, NZ_OP_NONE),
                         .mirror = mirror_to_use(system),
                         .mirror_offset = system->structure.offset,
                         .copy = keep && system->current != system->values ? system->values : NULL,
                         .scaled = purpose >= NZ_TO_SCALE ? system->scaled.data : NULL,
                         .diagonal = !keep,
                         .narrow = purpose == NZ_TO_NARROW,
                         .survey = &system->findings->rows};
    if (!ctx->slice.members)
        RETURN_IF_FAILED(ctx->backend->zero(ctx, system->findings, sizeof *system->findings));
    RETURN_IF_FAILED(ops->survey(ctx, &job));
    if (keep)
        system->current = system->values;
    if (!system->two_sided)
        return NZ_OK;
    return ops->survey(ctx, &(nz_survey_job){.a = nz_system_operand(system, NZ_OP_TRANSPOSE),
                                             .diagonal = !keep,
                                             .survey = &system->findings->columns});
}

nz_status nz_system_fetch(nz_context *ctx, nz_system *system)
{
    const nz_backend *backend = ctx->backend;
    nz_factor_findings *worst = system->worst;
    if (!ctx->slice.members)
        return backend->download(ctx, &system->found, system->findings, sizeof system->found);
    RETURN_IF_FAILED(backend->zero(ctx, worst, sizeof *worst));
    RETURN_IF_FAILED(backend->matrix->worst(ctx, system->findings, sizeof *worst,
                                            (1 + system->two_sided) * sizeof(nz_survey), worst));
    RETURN_IF_FAILED(backend->matrix->worst(ctx, system->reports, sizeof worst->report,
                                            sizeof worst->report, &worst->report));
    return backend->download(ctx, &system->found, worst, sizeof *worst);
}

nz_status nz_system_check_finite(nz_context *ctx, const nz_system *system)
{
    double from_end = system->found.rows.not_finite;
    if (from_end == 0)
        return NZ_OK;
    return nz_fail(ctx, NZ_ERR_NOT_FINITE, "row %d of the matrix (from 0) holds NaN or infinity",
                   nz_system_rows(system) - (int32_t)from_end);
}

/* Each pair of sweeps ends in `row_scale`, so that no address changes under a captured graph. */
static nz_status sweep_symmetrically(nz_context *ctx, nz_system *system)
{
    nz_operand a = nz_system_operand(system, NZ_OP_NONE);
    for (int sweep = 0; sweep < 4; sweep++) {
        double *next = sweep % 2 ? system->row_scale : system->col_scale;
        RETURN_IF_FAILED(ctx->backend->matrix->rescale(ctx, &a, NZ_SCALE_HALFWAY, next));
        a.row_scale = a.col_scale = next;
    }
    return NZ_OK;
}

static nz_status scale_side(nz_context *ctx, nz_system *system, bool columns, nz_scale_rule rule)
{
    nz_operand a = nz_system_operand(system, columns ? NZ_OP_TRANSPOSE : NZ_OP_NONE);
    return ctx->backend->matrix->rescale(ctx, &a, rule,
                                         columns ? system->col_scale : system->row_scale);
}

nz_status nz_system_scale(nz_context *ctx, nz_system *system, nz_scaling scaling)
{
    if (scaling == NZ_SCALING_RUIZ)
        return sweep_symmetrically(ctx, system);
    if (scaling == NZ_SCALING_DIAGONAL)
        return scale_side(ctx, system, false, NZ_SCALE_DIAGONAL);
    nz_scale_rule rule = scaling == NZ_SCALING_NONE ? NZ_SCALE_ONE : NZ_SCALE_ROW;
    bool columns_first = scaling == NZ_SCALING_COLUMNS_FIRST;
    RETURN_IF_FAILED(scale_side(ctx, system, columns_first, rule));
    return system->two_sided ? scale_side(ctx, system, !columns_first, rule) : NZ_OK;
}

double nz_system_imbalance(const nz_system *system)
{
    const nz_survey *rows = &system->found.rows, *columns = &system->found.columns;
    return NZ_MAX(NZ_MAX(rows->peak, rows->inverse_peak), columns->inverse_peak);
}

double nz_system_spread(const nz_system *system)
{
    const nz_survey *rows = &system->found.rows, *columns = &system->found.columns;
    return NZ_MAX(rows->scale * rows->inverse_scale, columns->scale * columns->inverse_scale);
}

size_t nz_system_bytes(const nz_system *system, nz_device device)
{
    return nz_pattern_bytes(system->pattern, device) + nz_pool_bytes(&system->value_pool, device) +
           nz_pool_bytes(&system->pool, device);
}
