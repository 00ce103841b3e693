#include "report.h"

#include <math.h>
#include <stdarg.h>

bool note(outcome *o, const nz_context *ctx, nz_status status)
{
    if (status != NZ_OK)
        refuse(o, status, "%s", ctx ? nz_context_message(ctx) : "out of memory");
    return status == NZ_OK || status == NZ_NEAR_SINGULAR;
}

bool refuse(outcome *o, nz_status status, const char *format, ...)
{
    o->status = status;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(o->message, sizeof o->message, format, arguments);
    va_end(arguments);
    return false;
}

/* The bytes of the UTF-8 character at `text`, or 0 if it is not well formed (RFC 3629). */
static int character_length(const unsigned char *text)
{
    int first = text[0];
    if (first < 0x80)
        return 1;
    int length = first < 0xC2 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : first < 0xF5 ? 4 : 0;
    int low = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    int high = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    for (int k = 1; k < length; k++, low = 0x80, high = 0xBF)
        if (text[k] < low || text[k] > high)
            return 0;
    return length;
}

/* A file's name is any bytes, but JSON is Unicode. */
static void put_string(FILE *out, const char *value)
{
    fputc('"', out);
    for (const unsigned char *text = (const unsigned char *)value; *text;) {
        int length = character_length(text);
        if (length == 0 || *text < ' ')
            fprintf(out, "\\u%04x", length ? *text : 0xFFFD);
        else
            fprintf(out, "%s%.*s", *text == '"' || *text == '\\' ? "\\" : "", length, text);
        text += length ? length : 1;
    }
    fputc('"', out);
}

void json_literal(FILE *out, const char *key, const char *json)
{
    fprintf(out, ", \"%s\": %s", key, json);
}

void json_begin(FILE *out, const outcome *o)
{
    fprintf(out, "{\"status\": \"%s\"", nz_status_name(o->status));
    json_string(out, "message", o->status == NZ_OK ? NULL : o->message);
}

void json_string(FILE *out, const char *key, const char *value)
{
    json_literal(out, key, value ? "" : "null");
    if (value)
        put_string(out, value);
}

void json_count(FILE *out, const char *key, int64_t value)
{
    json_literal(out, key, value >= 0 ? "" : "null");
    if (value >= 0)
        fprintf(out, "%lld", (long long)value);
}

void json_number(FILE *out, const char *key, double value)
{
    json_literal(out, key, isfinite(value) ? "" : "null");
    if (isfinite(value))
        fprintf(out, "%.17g", value);
}

void json_end(FILE *out)
{
    fputs("}\n", out);
}

figure grouped(int64_t count)
{
    char digits[24];
    figure f = {{0}};
    int length = snprintf(digits, sizeof digits, "%lld", (long long)count);
    for (int k = 0, place = 0; k < length; k++) {
        if (k > 0 && (length - k) % 3 == 0)
            f.text[place++] = ',';
        f.text[place++] = digits[k];
    }
    return f;
}

figure duration(double ms)
{
    figure f;
    if (ms < 999)
        (void)snprintf(f.text, sizeof f.text, "%.3g ms", ms);
    else
        (void)snprintf(f.text, sizeof f.text, "%.2f s", ms / 1e3);
    return f;
}
