/* Writes JSON into a growing string. */
#include "base/json.h"

#include <math.h>

static void add_quoted(tw_text *text, const char *string) {
    tw_text_add(text, "\"");
    for (const unsigned char *byte = (const unsigned char *)string; *byte; byte++) {
        bool needs_escape = *byte < ' ' || *byte == '"' || *byte == '\\';
        tw_text_add(text, needs_escape ? "\\u%04x" : "%c", *byte);
    }
    tw_text_add(text, "\"");
}

/* Writes the comma and the key that go before a value, and gives the text to add the value to. */
static tw_text *begin_value(tw_json *json, const char *key) {
    if (json->needs_comma) tw_text_add(&json->text, ", ");
    json->needs_comma = true;
    if (key) {
        add_quoted(&json->text, key);
        tw_text_add(&json->text, ": ");
    }
    return &json->text;
}

void tw_json_string(tw_json *json, const char *key, const char *value) {
    add_quoted(begin_value(json, key), value);
}

void tw_json_boolean(tw_json *json, const char *key, bool value) {
    tw_text_add(begin_value(json, key), "%s", value ? "true" : "false");
}

void tw_json_integer(tw_json *json, const char *key, int64_t value) {
    tw_text_add(begin_value(json, key), "%lld", (long long)value);
}

void tw_json_number(tw_json *json, const char *key, double value) {
    tw_text_add(begin_value(json, key), "%s", isfinite(value) ? tw_format_number(value).text : "null");
}

void tw_json_numbers(tw_json *json, const char *key, const double *values, int64_t count) {
    tw_json_begin_array(json, key);
    for (int64_t i = 0; i < count; i++) tw_json_number(json, NULL, values[i]);
    tw_json_end_array(json);
}

void tw_json_begin_object(tw_json *json, const char *key) {
    tw_text_add(begin_value(json, key), "{");
    json->needs_comma = false;
}

void tw_json_end_object(tw_json *json) {
    tw_text_add(&json->text, "}");
    json->needs_comma = true;
}

void tw_json_begin_array(tw_json *json, const char *key) {
    tw_text_add(begin_value(json, key), "[");
    json->needs_comma = false;
}

void tw_json_end_array(tw_json *json) {
    tw_text_add(&json->text, "]");
    json->needs_comma = true;
}
