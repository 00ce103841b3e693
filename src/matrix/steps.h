/* Loop bodies that are written once, for the host and the GPU. An item step gets an index. A cell
 * step gets a place in the pattern job->over, and its row, which is 0 if `over` has no offsets. */
#pragma once

#include "core/backend.h"
#include "matrix/steps/cells.h"
#include "matrix/steps/dense.h"
#include "matrix/steps/factors.h"
#include "matrix/steps/indices.h"
#include "matrix/steps/scaling.h"
#include "matrix/steps/selection.h"
#include "matrix/steps/turns.h"

#define NZ_ITEM_STEPS(X)                                                                           \
    X(nz_read_offset, nz_read_offset_job)                                                          \
    X(nz_compare_index, nz_compare_job)                                                            \
    X(nz_compare_row, nz_compare_row_job)                                                          \
    X(nz_fold_source, nz_fold_source_job)                                                          \
    X(nz_start_rows, nz_start_rows_job)                                                            \
    X(nz_write_offset, nz_write_job)                                                               \
    X(nz_write_member_start, nz_write_job)                                                         \
    X(nz_write_col, nz_write_job)                                                                  \
    X(nz_compose, nz_compose_job)                                                                  \
    X(nz_expand_row, nz_grain_job)                                                                 \
    X(nz_gather_value, nz_values_job)                                                              \
    X(nz_pick_value, nz_pick_value_job)                                                            \
    X(nz_turn_by_source, nz_turn_job)                                                              \
    X(nz_turn_by_rank, nz_turn_job)                                                                \
    X(nz_measure_row, nz_measure_row_job)                                                          \
    X(nz_scatter_value, nz_values_job)                                                             \
    X(nz_copy_entry, nz_copy_entry_job)                                                            \
    X(nz_copy_marked, nz_copy_marked_job)                                                          \
    X(nz_read_diagonal, nz_read_diagonal_job)                                                      \
    X(nz_fill_pattern, nz_fill_pattern_job)                                                        \
    X(nz_take_indices, nz_index_job)                                                               \
    X(nz_claim_index, nz_index_job)                                                                \
    X(nz_check_claim, nz_index_job)                                                                \
    X(nz_split_row, nz_split_row_job)                                                              \
    X(nz_copy_row_entry, nz_copy_row_job)                                                          \
    X(nz_scale_entry, nz_scale_entry_job)                                                          \
    X(nz_randomize, nz_randomize_job)                                                              \
    X(nz_pick_inverse, nz_pick_inverse_job)                                                        \
    X(nz_place_scale, nz_place_scale_job)                                                          \
    X(nz_list_diagonal, nz_list_diagonal_job)                                                      \
    X(nz_weigh_entry, nz_weigh_entry_job)                                                          \
    X(nz_measure_sweep_entry, nz_sweep_end_job)                                                    \
    X(nz_load_sweep_entry, nz_sweep_end_job)                                                       \
    X(nz_store_sweep_entry, nz_sweep_end_job)                                                      \
    X(nz_weigh_diagonal, nz_weigh_diagonal_job)                                                    \
    X(nz_sift_piece, nz_sift_piece_job)

#define NZ_CELL_STEPS(X)                                                                           \
    X(nz_unfold_entry, nz_unfold_entry_job)                                                        \
    X(nz_write_row, nz_write_job)                                                                  \
    X(nz_expand_cell, nz_grain_job)                                                                \
    X(nz_name_block, nz_grain_job)                                                                 \
    X(nz_place_in_block, nz_place_job)                                                             \
    X(nz_take_from_block, nz_place_job)                                                            \
    X(nz_turn_by_search, nz_turn_job)                                                              \
    X(nz_keep_triangle, nz_keep_triangle_job)                                                      \
    X(nz_add_to_dense, nz_place_job)                                                               \
    X(nz_place_in_dense, nz_place_job)

#define NZ_STEP_NUMBER(step, job_type) step##_number,
enum { NZ_ITEM_STEPS(NZ_STEP_NUMBER) NZ_CELL_STEPS(NZ_STEP_NUMBER) };

/* Queues `step` for the items or cells [0, count) on a device. */
#define NZ_RUN(ctx, device, step, count, job)                                                      \
    nz_backend_on(ctx, device)->formats->run(ctx, step##_number, count, job)
