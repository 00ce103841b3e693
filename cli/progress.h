/* The progress bar, which appears on a terminal once work has taken a while. */
#pragma once

#include <stdbool.h>

double now_ms(void);

/* An nz_progress_callback; it needs no `user`. */
bool progress_show(void *user, const char *phase, double fraction);
void progress_erase(void);

/* Between these calls an interrupt cancels the library's work, so that it can remove a half-written
 * file. The second call then ends the process as the signal would have. */
void defer_interrupts(void);
void deliver_interrupts(void);
