/* Limits, read from imitations of the kernel's folders. */
#include <math.h>
#include <stdio.h>

#include "base/cgroup.h"
#include "base/file.h"
#include "unit.h"

static void put(const char *folder, const char *name, const char *text) {
    char path[256];
    assert_int_equal(tw_folder_create(folder, 0700, NULL), TW_OK);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void version_2_gives_the_tightest_of_the_ancestors(void **state) {
    (void)state;
    put("v2", "self", "0::/batch/job\n");
    put("v2/batch", "memory.max", "3000\n");
    put("v2/batch", "cpu.max", "max 100000\n");
    put("v2/batch/job", "memory.max", "max\n");
    put("v2/batch/job", "cpu.max", "250000 100000\n");
    put("v2/batch/other", "memory.max", "5\n");
    tw_limits limits = tw_cgroup_limits("v2/self", "v2");
    assert_true(limits.bytes == 3000 && limits.cores == 2.5);
}

static void version_1_has_a_folder_for_each_controller(void **state) {
    (void)state;
    put("v1", "self", "5:pids:/\n4:memory:/job\n2:cpu,cpuacct:/outside/the/container\n0::/\n");
    put("v1/memory", "memory.limit_in_bytes", "9223372036854771712\n");
    put("v1/memory/job", "memory.limit_in_bytes", "4096\n");
    put("v1/cpu,cpuacct", "cpu.cfs_quota_us", "50000\n");
    put("v1/cpu,cpuacct", "cpu.cfs_period_us", "100000\n");
    tw_limits limits = tw_cgroup_limits("v1/self", "v1");
    assert_true(limits.bytes == 4096 && limits.cores == 0.5);
    put("v1/cpu,cpuacct", "cpu.cfs_quota_us", "-1\n");
    assert_true(isinf(tw_cgroup_limits("v1/self", "v1").cores));
}

static void no_groups_mean_no_limits(void **state) {
    (void)state;
    tw_limits limits = tw_cgroup_limits("absent", "absent");
    assert_true(isinf(limits.bytes) && isinf(limits.cores));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(version_2_gives_the_tightest_of_the_ancestors),
                                       cmocka_unit_test(version_1_has_a_folder_for_each_controller),
                                       cmocka_unit_test(no_groups_mean_no_limits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
