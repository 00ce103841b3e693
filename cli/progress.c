#include "progress.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { QUIET_MS = 400, REDRAW_MS = 80, BAR_WIDTH = 30, SIGNAL_COUNT = 3 };

static const int deferred_signals[SIGNAL_COUNT] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction usual_actions[SIGNAL_COUNT];
static volatile sig_atomic_t pending_signal;
static double next_draw_ms;
static bool drawn;

double now_ms(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return 1e3 * (double)t.tv_sec + 1e-6 * (double)t.tv_nsec;
}

static void draw(const char *phase, double fraction)
{
    char bar[BAR_WIDTH + 1] = "";
    for (int k = 0; k < BAR_WIDTH; k++)
        bar[k] = k + 1 <= fraction * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "\r%-14s [%s] %3.0f%%\033[K", phase, bar, 100 * fraction);
    drawn = true;
}

bool progress_show(void *user, const char *phase, double fraction)
{
    (void)user;
    double now = now_ms();
    if (next_draw_ms == 0)
        next_draw_ms = now + QUIET_MS;
    if (now >= next_draw_ms) {
        next_draw_ms = now + REDRAW_MS;
        if (isatty(STDERR_FILENO))
            draw(phase, fraction);
    }
    return !pending_signal;
}

void progress_erase(void)
{
    if (drawn)
        fputs("\r\033[K", stderr);
    drawn = false;
    next_draw_ms = 0;
}

static void remember_signal(int number)
{
    pending_signal = number;
}

void defer_interrupts(void)
{
    for (int k = 0; k < SIGNAL_COUNT; k++) {
        sigaction(deferred_signals[k], NULL, &usual_actions[k]);
        if (usual_actions[k].sa_handler != SIG_IGN)
            sigaction(deferred_signals[k], &(struct sigaction){.sa_handler = remember_signal},
                      NULL);
    }
}

void deliver_interrupts(void)
{
    progress_erase();
    for (int k = 0; k < SIGNAL_COUNT; k++)
        sigaction(deferred_signals[k], &usual_actions[k], NULL);
    if (pending_signal)
        raise(pending_signal);
}
