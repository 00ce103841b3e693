/* How a command ended, and the JSON object that says so. */
#pragma once

#include <nonzero.h>
#include <stdio.h>

typedef struct outcome {
    nz_status status;
    char message[512];
} outcome;

/* Records a status with its context's message, and returns whether the work may go on. */
bool note(outcome *o, const nz_context *ctx, nz_status status);

/* Records a failure of the command's own, and returns false. */
__attribute__((format(printf, 3, 4))) bool refuse(outcome *o, nz_status status, const char *format,
                                                  ...);

/* Opens the object with `status` and `message`. The others add a key each, and write null for a
 * NULL string, a negative count, and a number that is not finite. */
void json_begin(FILE *out, const outcome *o);
void json_string(FILE *out, const char *key, const char *value);
void json_count(FILE *out, const char *key, int64_t value);
void json_number(FILE *out, const char *key, double value);
void json_literal(FILE *out, const char *key, const char *json);
void json_end(FILE *out);

/* A count or a time as people read them: 1,234,567 and 12.3 ms. */
typedef struct figure {
    char text[32];
} figure;
figure grouped(int64_t count);
figure duration(double ms);
