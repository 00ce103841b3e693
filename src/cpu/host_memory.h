/* How much memory the host will really give. Linux promises more, and then kills the process. */
#pragma once

#include <stddef.h>

/* The machine's memory, or the limit of the process's container if that is less, and the free swap.
 * Caches can be evicted, so what is in use is not taken off. */
size_t nz_host_memory(void);

/* The least limit on memory along the process's control groups, of either version; SIZE_MAX if
 * there is none. `listing` stands for /proc/self/cgroup, and `mount` for /sys/fs/cgroup. */
size_t nz_control_group_limit(const char *listing, const char *mount);
