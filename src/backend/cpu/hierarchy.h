/* The sizes and speeds of this computer's caches and memory, for the cost model. */
#ifndef TW_BACKEND_CPU_HIERARCHY_H
#define TW_BACKEND_CPU_HIERARCHY_H

enum { TW_FIRST_CACHE, TW_SECOND_CACHE, TW_THIRD_CACHE, TW_MEMORY, TW_LEVELS };

/* As one thread finds them while all the others are at work. */
typedef struct tw_hierarchy {
    double bytes[TW_MEMORY];
    double nanoseconds[TW_LEVELS]; /* for each line of a stream that lies at that level, half of which is written */
} tw_hierarchy;

/* The speeds are measured once, in about a tenth of a second, and the cache folder remembers them. A measurement takes
 * no more than `most_bytes` of memory. Until there is room for one, the speeds are those of a typical server. */
tw_hierarchy tw_find_hierarchy(int threads, double most_bytes);

#endif
