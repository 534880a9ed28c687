/* The list of back ends, and the choice of one by name. Messages that name back ends are written from the list. */
#include "backend/backend.h"

#include <stdio.h>
#include <string.h>

#define ADDRESS_OF(name) &tw_backend_##name,
const tw_backend *const tw_backends[] = {TW_BACKENDS(ADDRESS_OF) NULL};

typedef struct name_list {
    char text[256];
} name_list;

static bool is_any(const tw_backend *backend) {
    (void)backend;
    return true;
}

static bool has_device(const tw_backend *backend) {
    return backend->has_device;
}

static bool has_matrix_form(const tw_backend *backend) {
    return backend->has_matrix_form;
}

/* The names of the back ends that pass a test, as "a, b or c". */
static name_list names_of(bool (*passes)(const tw_backend *)) {
    name_list names = {""};
    int left = 0;
    for (int i = 0; tw_backends[i]; i++) left += passes(tw_backends[i]);
    for (int i = 0; tw_backends[i]; i++) {
        if (!passes(tw_backends[i])) continue;
        left--;
        const char *separator = left == 1 ? " or " : ", ";
        size_t used = strlen(names.text);
        snprintf(names.text + used, sizeof names.text - used, "%s%s", tw_backends[i]->name, left ? separator : "");
    }
    return names;
}

static const tw_backend *find(const char *name) {
    for (int i = 0; tw_backends[i]; i++)
        if (!strcmp(name, tw_backends[i]->name)) return tw_backends[i];
    return NULL;
}

tw_status tw_backend_choose(const tw_options *options, const tw_backend **backend, tw_error *error) {
    *backend = options->backend ? find(options->backend) : tw_backends[0];
    if (!*backend)
        return tw_fail(error, TW_INPUT, "there is no back end '%s': choose %s", options->backend,
                       names_of(is_any).text);
    if (options->device && !has_device(*backend))
        return tw_fail(error, TW_INPUT, "choosing a device needs the back end %s", names_of(has_device).text);
    if (options->matrix_form && !has_matrix_form(*backend))
        return tw_fail(error, TW_INPUT, "the matrix form needs the back end %s", names_of(has_matrix_form).text);
    return TW_OK;
}
