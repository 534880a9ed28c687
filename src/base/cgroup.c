/* Reads the limits that Linux's control groups put on this process. */
#include "base/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One of a file's two numbers. "max", -1 and a missing file all mean that there is no limit, and give NaN. */
static double read_number(const char *folder, const char *name, int place) {
    char path[2 * PATH_MAX], line[64] = "", *rest = line;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return NAN;
    long long number = fgets(line, sizeof line, file) ? strtoll(line, &rest, 10) : 0;
    fclose(file);
    if (place) number = strtoll(rest, NULL, 10);
    return number > 0 ? (double)number : NAN;
}

static void tighten(tw_limits *limits, const char *folder) {
    limits->bytes = fmin(limits->bytes, read_number(folder, "memory.max", 0));
    limits->bytes = fmin(limits->bytes, read_number(folder, "memory.limit_in_bytes", 0));
    limits->cores = fmin(limits->cores, read_number(folder, "cpu.max", 0) / read_number(folder, "cpu.max", 1));
    limits->cores =
        fmin(limits->cores, read_number(folder, "cpu.cfs_quota_us", 0) / read_number(folder, "cpu.cfs_period_us", 0));
}

/* A line is ID:CONTROLLERS:GROUP. Version 1 mounts each list of controllers under that name; version 2 has no list. */
tw_limits tw_cgroup_limits(const char *membership, const char *mount) {
    tw_limits limits = {INFINITY, INFINITY};
    FILE *file = fopen(membership, "re");
    char line[PATH_MAX / 2], folder[PATH_MAX];
    while (file && fgets(line, sizeof line, file)) {
        char *controllers = strchr(line, ':'), *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = 0;
        if (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory")) continue;
        for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
            *end = 0;
            snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, group);
            tighten(&limits, folder);
        }
    }
    if (file) fclose(file);
    return limits;
}
