/* Runs the threads of one block as fibres, each on a stack of its own, and switches between them wherever they wait
 * for each other. */
#include "scheduler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/* The odd part keeps the tops of the stacks in different cache sets. */
enum { STACK_BYTES = (256 << 10) + 320 };

/* The caller must not assume that such a function leaves any register alone which the ABI lets it change. */
#ifdef __clang__
#define SWITCHES __attribute__((noinline))
#else
#define SWITCHES __attribute__((noipa))
#endif

typedef enum state { RUNNABLE, AT_BARRIER, AT_MEETING, FINISHED } state;

/* ucontext only starts a fibre. Its switches make a system call each, and the compiler's own do not. */
typedef struct fibre {
    void *resume[5];
    bool started;
    state state;
    unsigned mask;
    fibre_index index;
} fibre;

fibre_index threadIdx, blockIdx, blockDim, gridDim;
int fibre_thread;
_Alignas(1024) unsigned char fibre_dynamic_shared[FIBRE_SHARED_BYTES];

static fibre fibres[FIBRE_MOST_THREADS];
static void *scheduler[5];
static const fibre_kernel *running;
static void **running_values;
static fibre_offer offered[FIBRE_MOST_THREADS], published[FIBRE_LANES];
static unsigned met[FIBRE_LANES];
static int votes, counted_votes;

SWITCHES static void jump(void **to) {
    __builtin_longjmp(to, 1);
}

SWITCHES static void yield(state why) {
    fibres[fibre_thread].state = why;
    if (!__builtin_setjmp(fibres[fibre_thread].resume)) jump(scheduler);
}

static void live(void) {
    for (;;) {
        running->run(running_values);
        yield(FINISHED);
    }
}

static void start(fibre *self) {
    static ucontext_t context;
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED || getcontext(&context) != 0) abort();
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES - (size_t)fibre_thread % 12 * 320};
    context.uc_link = NULL;
    makecontext(&context, live, 0);
    self->started = true;
    setcontext(&context);
}

SWITCHES static void resume(int thread) {
    fibre_thread = thread;
    threadIdx = fibres[thread].index;
    if (__builtin_setjmp(scheduler)) return;
    if (!fibres[fibre_thread].started) start(&fibres[fibre_thread]);
    jump(fibres[fibre_thread].resume);
}

int fibre_barrier(int vote) {
    votes += vote != 0;
    yield(AT_BARRIER);
    return counted_votes;
}

const fibre_offer *fibre_meet(unsigned mask, const void *offer, unsigned size, unsigned *present) {
    if (size > sizeof(fibre_offer) || !(mask >> fibre_thread % FIBRE_LANES & 1)) abort();
    memcpy(&offered[fibre_thread], offer, size);
    fibres[fibre_thread].mask = mask;
    yield(AT_MEETING);
    *present = met[fibre_thread % FIBRE_LANES];
    return published;
}

/* Ends the meeting that `host` waits at, if all its guests have come. */
static bool hold_meeting(int first, int lanes, int host) {
    fibre *warp = &fibres[first];
    unsigned mask = warp[host].mask, present = 0;
    for (int lane = 0; lane < lanes; lane++) {
        if (!(mask >> lane & 1) || warp[lane].state == FINISHED) continue;
        if (warp[lane].state != AT_MEETING || warp[lane].mask != mask) return false;
        present |= 1U << lane;
    }
    for (int lane = 0; lane < lanes; lane++)
        if (present >> lane & 1) {
            published[lane] = offered[first + lane];
            met[lane] = present;
            warp[lane].state = RUNNABLE;
        }
    return true;
}

static void run_warp(int first, int lanes, bool backwards) {
    for (bool moving = true; moving;) {
        for (int i = 0; i < lanes; i++) {
            int thread = first + (backwards ? lanes - 1 - i : i);
            if (fibres[thread].state == RUNNABLE) resume(thread);
        }
        moving = false;
        for (int lane = 0; lane < lanes; lane++)
            if (fibres[first + lane].state == AT_MEETING) moving |= hold_meeting(first, lanes, lane);
    }
}

static int prepare_fibres(void) {
    int count = 0;
    for (unsigned z = 0; z < blockDim.z; z++)
        for (unsigned y = 0; y < blockDim.y; y++)
            for (unsigned x = 0; x < blockDim.x; x++, count++) {
                fibres[count].started &= fibres[count].state == FINISHED;
                fibres[count].state = RUNNABLE;
                fibres[count].index = (fibre_index){x, y, z};
            }
    return count;
}

bool fibre_run_block(const fibre_kernel *kernel, void **values, bool backwards) {
    int threads = prepare_fibres(), warps = (threads + FIBRE_LANES - 1) / FIBRE_LANES;
    running = kernel;
    running_values = values;
    for (int waiting = threads; waiting; counted_votes = votes) {
        votes = waiting = 0;
        for (int i = 0; i < warps; i++) {
            int first = FIBRE_LANES * (backwards ? warps - 1 - i : i);
            run_warp(first, threads - first < FIBRE_LANES ? threads - first : FIBRE_LANES, backwards);
        }
        for (int thread = 0; thread < threads; thread++) {
            if (fibres[thread].state == AT_MEETING) return false;
            if (fibres[thread].state == FINISHED) continue;
            fibres[thread].state = RUNNABLE;
            waiting++;
        }
    }
    return true;
}
