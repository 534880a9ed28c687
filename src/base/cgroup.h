/* The limits that a container or a batch system puts on this process, through control groups of version 1 or 2. */
#ifndef TW_BASE_CGROUP_H
#define TW_BASE_CGROUP_H

/* Each is infinite if there is no limit. */
typedef struct tw_limits {
    double bytes, cores;
} tw_limits;

/* The tightest over the process's groups and their ancestors. The paths are /proc/self/cgroup and /sys/fs/cgroup. */
tw_limits tw_cgroup_limits(const char *membership, const char *mount);

#endif
