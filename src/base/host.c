/* Asks the system about the processor, its caches and the memory, and sets the floating-point mode. */
#include "base/host.h"

#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/cgroup.h"

tw_simd_level tw_host_simd(void) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
        return __builtin_cpu_supports("avx512vpopcntdq") ? TW_SIMD_AVX512_POPCOUNT : TW_SIMD_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return TW_SIMD_AVX2;
#endif
    return TW_SIMD_BASELINE;
}

/* GNU OpenMP keeps a team of threads for each thread that has used one. A forked child would inherit the team without
 * its threads, and wait for them for ever. So the team is dismissed before a fork, and each process starts another. */
static void dismiss_threads(void) {
    omp_pause_resource_all(omp_pause_soft);
}

__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(dismiss_threads, NULL, NULL);
}

void tw_advise_huge_pages(void *memory, size_t bytes) {
    size_t skipped = -(uintptr_t)memory % TW_HUGE_PAGE;
    if (bytes >= skipped + TW_HUGE_PAGE)
        madvise((char *)memory + skipped, (bytes - skipped) / TW_HUGE_PAGE * TW_HUGE_PAGE, MADV_HUGEPAGE);
}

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

bool tw_host_has_near_third_cache(void) {
#if defined(__x86_64__)
    return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2") && !__builtin_cpu_is("amdfam15h");
#else
    return false;
#endif
}

static tw_limits limits; /* written once */

static void read_limits(void) {
    limits = tw_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

static tw_limits host_limits(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_limits);
    return limits;
}

int64_t tw_host_memory_bytes(void) {
    return (int64_t)fmin((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE), host_limits().bytes);
}

int tw_host_threads(void) {
    int threads = omp_get_max_threads();
    return getenv("OMP_NUM_THREADS") ? threads : (int)fmin(threads, ceil(host_limits().cores));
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
