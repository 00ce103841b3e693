/* The version, the names of statuses, and the names and sizes of the scalar types. */
#include "core/scalar.h"

const char *nz_version(void)
{
    return NZ_VERSION;
}

const char *nz_status_name(nz_status status)
{
    static const char *const names[] = {
        [NZ_OK] = "ok",
        [NZ_NEAR_SINGULAR] = "near_singular",
        [NZ_ERR_SINGULAR] = "singular",
        [NZ_ERR_NOT_POSITIVE_DEFINITE] = "not_positive_definite",
        [NZ_ERR_NOT_SYMMETRIC] = "not_symmetric",
        [NZ_ERR_INACCURATE] = "inaccurate",
        [NZ_ERR_NOT_FINITE] = "not_finite",
        [NZ_ERR_INVALID] = "invalid_argument",
        [NZ_ERR_SHAPE] = "wrong_shape",
        [NZ_ERR_TYPE] = "wrong_type",
        [NZ_ERR_PATTERN] = "pattern_changed",
        [NZ_ERR_STATE] = "wrong_state",
        [NZ_ERR_LIMIT] = "too_large",
        [NZ_ERR_FORMAT] = "bad_format",
        [NZ_ERR_MEMORY] = "out_of_memory",
        [NZ_ERR_NO_DEVICE] = "no_device",
        [NZ_ERR_DEVICE] = "device_error",
        [NZ_ERR_IO] = "io_error",
        [NZ_ERR_CANCELLED] = "cancelled",
    };
    bool known = (size_t)status < sizeof names / sizeof *names && names[status];
    return known ? names[status] : "unknown";
}

size_t nz_type_size(nz_type type)
{
    static const size_t sizes[NZ_STORED_TYPE_COUNT] = {8, 4, 16, 8, 2, 2};
    return (size_t)type < NZ_STORED_TYPE_COUNT ? sizes[type] : 0;
}

const char *nz_type_name(nz_type type)
{
    static const char *const names[NZ_STORED_TYPE_COUNT] = {"float64",   "float32", "complex128",
                                                            "complex64", "float16", "bfloat16"};
    return (size_t)type < NZ_STORED_TYPE_COUNT ? names[type] : "unknown";
}
