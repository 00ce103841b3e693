/* Times one solver on one batch, and prints a row of the table. */
#include "../driver/clock.h"
#include "batch.h"

#include <stdio.h>
#include <stdlib.h>

enum { FEWEST_ROUNDS = 5, MOST_ROUNDS = 101 };
enum { REFACTOR, FIRST_SOLVE, LATER_SOLVE, STEPS };

static const double allowed_ms = 200;

/* Milliseconds since the last lap. */
static double lap(double *last)
{
    double before = *last;
    *last = now_ms();
    return *last - before;
}

static int number_from(const char *text, int most)
{
    long number = strtol(text, NULL, 10);
    if (number < 2 || number > most)
        fail("%s is not from 2 to %d", text, most);
    return (int)number;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc > 5)
        fail("usage: %s spd|kkt|flow|network MEMBERS SIDE [SETTING]", argv[0]);
    const char *setting = argc > 4 ? argv[4] : "default";
    static batch p;
    p = batch_create(argv[1], number_from(argv[2], 1 << 24), number_from(argv[3], 2000));
    solver_open(&p, setting);
    double clock = now_ms(), times[STEPS][MOST_ROUNDS];
    solver_analyze();
    solver_factor(false);
    solver_solve();
    double first = lap(&clock), deadline = clock + allowed_ms;
    int rounds = 0;
    for (; rounds < FEWEST_ROUNDS || (rounds < MOST_ROUNDS && clock < deadline); rounds++) {
        solver_factor(true);
        times[REFACTOR][rounds] = lap(&clock);
        for (int step = FIRST_SOLVE; step <= LATER_SOLVE; step++) {
            solver_solve();
            times[step][rounds] = lap(&clock);
        }
    }
    solver_fetch();
    printf("%s\t%d\t%d\t%s\t%s\t%.4g", argv[1], p.members, p.n, solver_name, setting, first);
    for (int step = 0; step < STEPS; step++)
        printf("\t%.4g", median(times[step], rounds));
    printf("\t%.1e\n", worst_backward_error(&p));
    return 0;
}
