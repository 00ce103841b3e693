/* Lists the steps of a factorization or a solve in their serial order, and gives each the earliest
 * round that its operands allow. */
#include "core/scalar.h"
#include "cuda/lanes/plan.h"

#include <string.h>

/* With `steps` NULL, they are only counted. */
typedef struct {
    const nz_exact *exact;
    bool solving, transposed;
    uint16_t *cell; /* room for a row */
    lane_step *steps;
    int32_t count;
} listing;

static void add(listing *list, int32_t to, int32_t a, int32_t b, int32_t c)
{
    if (list->steps)
        list->steps[list->count] = (lane_step){(uint16_t)to, (uint16_t)a, (uint16_t)b, (uint16_t)c};
    list->count++;
}

void nz_find_cells(const nz_exact *exact, int32_t p, uint16_t *cell)
{
    cell[nz_mate_of(exact, p)] = (uint16_t)cell_beside_diagonal(exact, p);
    cell[p] = (uint16_t)p;
    for (int32_t f = exact->upper.start[p]; f < exact->upper.start[p + 1]; f++)
        cell[exact->upper.col[f]] = (uint16_t)cell_of_upper(exact, f);
    for (int32_t e = exact->lower.start[p]; e < exact->lower.start[p + 1]; e++)
        cell[exact->lower.col[e]] =
            (uint16_t)(exact->mirror ? cell_of_upper(exact, exact->mirror[e])
                                     : cell_of_lower(exact, e));
}

/* The row at work loses its multiple of row k, whose entries from `first` on reach it. A row of a
 * 2x2 pivot's inverse has two entries, which take a step each. */
static void list_subtraction(listing *list, int32_t k, int32_t first)
{
    const nz_exact *exact = list->exact;
    for (int32_t f = first; f < exact->upper.start[k + 1]; f++) {
        int32_t to = list->cell[exact->upper.col[f]], from = cell_of_upper(exact, f);
        add(list, to, list->cell[k], from, k);
        if (nz_mate_of(exact, k) != k)
            add(list, to, list->cell[k], from + way_to_neighbour(exact, k),
                cell_beside_diagonal(exact, k));
    }
}

/* Lists the step of the pivot that ends with row p, if one does. */
static void list_pivot(listing *list, int32_t p)
{
    int32_t first = nz_mate_of(list->exact, p);
    if (first <= p)
        add(list, first, p, first, list->solving ? 0 : first);
}

static void list_elimination(listing *list, int32_t begin, int32_t end)
{
    const nz_exact *exact = list->exact;
    for (int32_t p = begin; p < end; p++) {
        nz_find_cells(exact, p, list->cell);
        for (int32_t e = exact->lower.start[p]; e < exact->lower.start[p + 1]; e++) {
            int32_t k = exact->lower.col[e];
            if (k >= begin)
                list_subtraction(list, k, exact->mirror ? exact->mirror[e] : exact->upper.start[k]);
        }
        list_pivot(list, p);
    }
}

/* Row p of a triangle times x, or with `push` its transpose. */
static void list_row(listing *list, bool of_upper, bool push, int32_t p)
{
    const nz_exact *exact = list->exact;
    const nz_exact_rows *rows = of_upper ? &exact->upper : &exact->lower;
    for (int32_t e = rows->start[p]; e < rows->start[p + 1]; e++)
        add(list, push ? rows->col[e] : p,
            of_upper ? cell_of_upper(exact, e) : cell_of_lower(exact, e), push ? p : rows->col[e],
            push);
}

static void list_sweeps(listing *list, int32_t begin, int32_t end)
{
    bool has_l = list->exact->kind == NZ_KIND_LU && !list->transposed;
    for (int32_t p = begin; p < end; p++)
        list_row(list, !has_l, !has_l, p);
    for (int32_t p = begin; p < end; p++)
        list_pivot(list, p);
    for (int32_t p = end - 1; p >= begin; p--)
        list_row(list, !list->transposed, list->transposed, p);
}

static void list_steps(listing *list)
{
    const nz_exact *exact = list->exact;
    list->count = 0;
    for (int32_t k = 0; k < exact->stages; k++) {
        const int32_t *stage = exact->stage_start + (list->transposed ? exact->stages - 1 - k : k);
        (list->solving ? list_sweeps : list_elimination)(list, stage[0], stage[1]);
    }
}

/* Subtractions from one place may come in any order, but not in one round. */
typedef struct {
    int32_t written; /* the first round in which all that has been listed of it can be read */
    int32_t read;    /* the first in which it may be replaced */
    int32_t open;    /* the first in which more may be subtracted */
    int32_t last;    /* its latest step in the list, or -1 */
} place_state;

typedef struct {
    place_state *place;
    int32_t *round,
        *earlier; /* of each step: its round, and the one before it with the same `to` */
    int32_t *filled, *taken_by; /* of each round: its steps, and the last step that must avoid it */
    int32_t first_with_room;
} timetable;

/* The first round with room from `round` on that step s need not avoid. */
static int32_t take_round(timetable *t, int team, int32_t s, int32_t round)
{
    round = NZ_MAX(round, t->first_with_room);
    while (t->filled[round] == team || t->taken_by[round] == s + 1)
        round++;
    t->filled[round]++;
    while (t->filled[t->first_with_room] == team)
        t->first_with_room++;
    return t->round[s] = round;
}

static void place_subtraction(const listing *list, timetable *t, int team, int32_t s)
{
    lane_step step = list->steps[s];
    place_state *to = &t->place[step.to];
    int32_t round = NZ_MAX(NZ_MAX(to->open, t->place[step.b].written), t->first_with_room);
    if (!list->solving)
        round = NZ_MAX(round, NZ_MAX(t->place[step.a].written, t->place[step.c].written));
    for (int32_t other = to->last; other >= 0 && round < to->written; other = t->earlier[other])
        t->taken_by[t->round[other]] = s + 1;
    round = take_round(t, team, s, round);
    t->earlier[s] = to->last;
    to->last = s;
    to->written = NZ_MAX(to->written, round + 1);
    t->place[step.b].read = NZ_MAX(t->place[step.b].read, round + 1);
}

static void place_pivot(const listing *list, timetable *t, int team, int32_t s)
{
    lane_step step = list->steps[s];
    const int32_t replaced[] = {step.to, step.a, cell_beside_diagonal(list->exact, step.to),
                                cell_beside_diagonal(list->exact, step.a)};
    int count = step.a == step.to ? 1 : list->solving ? 2 : 4;
    int32_t round = 0;
    for (int k = 0; k < count; k++)
        round = NZ_MAX(round, NZ_MAX(t->place[replaced[k]].written, t->place[replaced[k]].read));
    int32_t next = take_round(t, team, s, round) + 1;
    for (int k = 0; k < count; k++)
        t->place[replaced[k]] = (place_state){next, next, next, .last = -1};
}

/* Returns the number of rounds. */
static int32_t schedule(const listing *list, timetable *t, int team)
{
    int32_t rounds = 0;
    for (int32_t k = 0; k < count_cells(list->exact); k++)
        t->place[k] = (place_state){.last = -1};
    memset(t->filled, 0, (list->count + 1) * sizeof *t->filled);
    memset(t->taken_by, 0, (list->count + 1) * sizeof *t->taken_by);
    t->first_with_room = 0;
    for (int32_t s = 0; s < list->count; s++) {
        lane_step step = list->steps[s];
        bool is_pivot = step.to == (list->solving ? step.b : step.c);
        (is_pivot ? place_pivot : place_subtraction)(list, t, team, s);
        rounds = NZ_MAX(rounds, t->round[s] + 1);
    }
    return rounds;
}

/* The team is the smallest that has room for the mean round of the widest. */
static lane_program make_program(const nz_context *ctx, nz_pool *pool, listing list,
                                 int fewest_lanes)
{
    lane_program program = {.team = WIDEST_TEAM};
    if (!(list.cell = nz_take(ctx, pool, list.exact->n, sizeof *list.cell)))
        return program;
    list_steps(&list);
    int64_t room = list.count + 1;
    list.steps = nz_take(ctx, pool, room, sizeof *list.steps);
    int32_t *numbers = nz_take(ctx, pool, 4 * room, sizeof *numbers);
    place_state *places = nz_take(ctx, pool, count_cells(list.exact), sizeof *places);
    if (pool->failed)
        return program;
    list_steps(&list);
    timetable t = {places, numbers, numbers + room, numbers + 2 * room, numbers + 3 * room, 0};
    int32_t rounds = schedule(&list, &t, program.team);
    while (program.team > fewest_lanes && program.team / 2 * rounds >= list.count)
        program.team /= 2;
    program.rounds = (int32_t)nz_round_up(schedule(&list, &t, program.team), ROUNDS_TOGETHER);
    size_t count = (size_t)(program.rounds + ROUNDS_TOGETHER) * program.team;
    lane_step *steps = nz_take(ctx, pool, (int64_t)count, sizeof *steps);
    for (size_t k = 0; steps && k < count; k++)
        steps[k] = (lane_step){.to = NO_CELL};
    for (int32_t s = list.count - 1; steps && s >= 0; s--)
        steps[t.round[s] * program.team + --t.filled[t.round[s]]] = list.steps[s];
    program.steps = steps;
    return program;
}

lane_program nz_program_factorization(const nz_context *ctx, nz_pool *pool, const nz_exact *exact,
                                      int fewest_lanes)
{
    return make_program(ctx, pool, (listing){.exact = exact}, fewest_lanes);
}

lane_program nz_program_solve(const nz_context *ctx, nz_pool *pool, const nz_exact *exact,
                              bool transposed, int fewest_lanes)
{
    return make_program(ctx, pool,
                        (listing){.exact = exact, .solving = true, .transposed = transposed},
                        fewest_lanes);
}
