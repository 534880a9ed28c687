#include "base/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

double tw_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int64_t tw_host_cache_bytes(int level) {
    static const int names[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
    static const int64_t usual[] = {32 << 10, 512 << 10, 8 << 20};
    long size = sysconf(names[level - 1]);
    return size > 0 ? size : usual[level - 1];
}

int64_t tw_host_memory_bytes(void) {
    int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    if (!file) return bytes;
    char line[32];
    int64_t limit = fgets(line, sizeof line, file) ? strtoll(line, NULL, 10) : 0; /* "max" reads as 0 */
    fclose(file);
    return limit > 0 && limit < bytes ? limit : bytes;
}

#if defined(__x86_64__)
uint64_t tw_denormals_flush(void) {
    enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
    unsigned mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mode | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
    return mode;
}

void tw_denormals_restore(uint64_t mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#elif defined(__aarch64__)
uint64_t tw_denormals_flush(void) {
    enum { FLUSH_TO_ZERO = 1 << 24 };
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    tw_denormals_restore(mode | FLUSH_TO_ZERO);
    return mode;
}

void tw_denormals_restore(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#else
uint64_t tw_denormals_flush(void) {
    return 0;
}

void tw_denormals_restore(uint64_t mode) {
    (void)mode;
}
#endif
