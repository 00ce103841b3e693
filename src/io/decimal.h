/* Numbers to and from text, in any locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Room for any number that the formatters write. */
enum { NZ_NUMBER_ROOM = 32 };

enum { NZ_READ_AHEAD = 8 };

static inline bool nz_is_digit(char c)
{
    return (unsigned)(c - '0') < 10;
}

/* The parsers return the end of the number at `text`, or NULL if there is none. The text must end
 * in a character that no number holds. */

/* Digits after an optional plus sign. Counts of 10^18 and more give INT64_MAX. */
static inline const char *nz_parse_count(const char *text, int64_t *count)
{
    text += *text == '+';
    if (!nz_is_digit(*text))
        return NULL;
    int64_t value = 0;
    for (; nz_is_digit(*text); text++)
        value = value < INT64_C(100000000000000000) ? 10 * value + (*text - '0') : INT64_MAX;
    *count = value;
    return text;
}

/* C's and Fortran's decimal forms, "inf" and "nan". The value is the nearest double, or with
 * `single` the nearest float. *overflow says that a finite number became infinite. NZ_READ_AHEAD
 * bytes may be read past the number's end. */
const char *nz_parse_real(const char *text, bool single, double *value, bool *overflow);

/* The formatters return the end of what they wrote, and add no terminator. */
char *nz_format_count(char *text, uint64_t count);

/* Digits that read back as `value`: as a double, or with `single` as a float. */
char *nz_format_real(char *text, double value, bool single);
