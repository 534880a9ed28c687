/* Writes JSON on one line, and puts in the commas and escapes. */
#ifndef TW_BASE_JSON_H
#define TW_BASE_JSON_H

#include <stdint.h>

#include "base/text.h"

/* Starts as {0}. The owner checks `text.failed` at the end, and frees `text.data`. */
typedef struct tw_json {
    tw_text text;
    bool needs_comma;
} tw_json;

/* Each of these adds one value. `key` names it inside an object, and is null in an array or at the top. */
void tw_json_string(tw_json *json, const char *key, const char *value);
void tw_json_boolean(tw_json *json, const char *key, bool value);
void tw_json_integer(tw_json *json, const char *key, int64_t value);
/* A number reads back as the same double. One that is not finite becomes null. */
void tw_json_number(tw_json *json, const char *key, double value);
void tw_json_numbers(tw_json *json, const char *key, const double *values, int64_t count);

void tw_json_begin_object(tw_json *json, const char *key);
void tw_json_end_object(tw_json *json);
void tw_json_begin_array(tw_json *json, const char *key);
void tw_json_end_array(tw_json *json);

#endif
