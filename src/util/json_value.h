/* Weights, times and names as they appear in JSON, and members that may be missing. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* Flags for json_dumpf that print such a weight without binary noise. */
#define JSON_WEIGHT_FLAGS JSON_REAL_PRECISION(15)

/* An integer if it is whole, else a real with six decimals at most. */
json_t *json_weight(double weight);
/* RFC 3339 in UTC, or null for 0. */
json_t *json_time(uint64_t time);
/* Microseconds as seconds, or null for UINT64_MAX, which stands for ever. */
json_t *json_seconds(uint64_t duration);
/* Accepts any bytes, such as a file's name. */
json_t *json_printable(const char *text);

/* A member of an object; "" or 0 if it is missing or of another type. */
const char *json_text_of(const json_t *object, const char *key);
double json_number_of(const json_t *object, const char *key);
