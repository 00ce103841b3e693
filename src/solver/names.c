/* The names by which a user chooses a device, a method or an ordering. */
#include <nonzero/solver.h>

const char *const *nz_method_names(void)
{
    static const char *const names[] = {"auto", "cholesky", "ldlt", "lu", "lstsq", NULL};
    return names;
}

const char *const *nz_ordering_names(void)
{
    static const char *const names[] = {"auto", "nd", "amd", "colamd", "natural", NULL};
    return names;
}

const char *const *nz_device_names(void)
{
    static const char *const names[] = {"cpu", "cuda", NULL};
    return names;
}
