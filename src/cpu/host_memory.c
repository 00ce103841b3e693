#include "cpu/host_memory.h"

#include "core/scalar.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

/* The file holds a number of bytes, or "max". */
static size_t limit_in(const char *path)
{
    char text[32] = "", *end;
    FILE *file = fopen(path, "re");
    if (!file)
        return SIZE_MAX;
    (void)!fgets(text, sizeof text, file);
    (void)fclose(file);
    size_t bytes = strtoull(text, &end, 10);
    return end == text ? SIZE_MAX : bytes;
}

/* Every ancestor's limit holds too. A container may see only its own group, mounted as the root,
 * under a name that leads nowhere. */
static size_t least_limit(const char *mount, const char *hierarchy, char *group, const char *name)
{
    size_t least = SIZE_MAX;
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        char path[PATH_MAX];
        *end = '\0';
        int length = snprintf(path, sizeof path, "%s%s%s/%s", mount, hierarchy, group, name);
        size_t limit = length < PATH_MAX ? limit_in(path) : SIZE_MAX;
        least = NZ_MIN(least, limit);
    }
    return least;
}

size_t nz_control_group_limit(const char *listing, const char *mount)
{
    static const char first_version[] = ":memory:", second_version[] = "0::";
    FILE *file = fopen(listing, "re");
    if (!file)
        return SIZE_MAX;
    size_t limit = SIZE_MAX;
    for (char line[PATH_MAX]; limit == SIZE_MAX && fgets(line, sizeof line, file);) {
        char *mark = strstr(line, first_version);
        if (strncmp(line, second_version, strlen(second_version)) == 0)
            limit = least_limit(mount, "", line + strlen(second_version), "memory.max");
        else if (mark)
            limit = least_limit(mount, "/memory", mark + strlen(first_version),
                                "memory.limit_in_bytes");
    }
    (void)fclose(file);
    return limit;
}

size_t nz_host_memory(void)
{
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return SIZE_MAX;
    size_t limit = nz_control_group_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return NZ_MIN(limit, machine.totalram * machine.mem_unit) + machine.freeswap * machine.mem_unit;
}
