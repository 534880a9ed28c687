/* How every Tilewave call reports its outcome. */
#ifndef TILEWAVE_STATUS_H
#define TILEWAVE_STATUS_H

/* The first five are also the exit statuses of the command line. */
typedef enum tw_status {
    TW_OK = 0,
    TW_SYSTEM = 1,      /* disk, memory, compiler or device failed */
    TW_INPUT = 2,       /* bad usage, model or input */
    TW_DIVERGED = 3,    /* a value stopped being finite, or a solve gave up */
    TW_EXPECTATION = 4, /* an `expect` failed */
    TW_INTERRUPTED = 5  /* the caller's progress function asked to stop */
} tw_status;

/* Owned by the caller, and written only by a call that fails. The message may span several lines. */
typedef struct tw_error {
    char message[2048];
} tw_error;

/* Where notes and warnings go, one message a call. A null `write` drops them. */
typedef struct tw_notes {
    void (*write)(void *context, const char *message);
    void *context;
} tw_notes;

/* Follows long work. `report` may be null. It is called from one thread at a time, first as the work begins and then
 * several times a second, with the share of `activity` that is done, or a negative number if that is not known. If it
 * returns non-zero, the work ends with TW_INTERRUPTED. */
typedef struct tw_watcher {
    int (*report)(void *context, const char *activity, double fraction);
    void *context;
} tw_watcher;

#endif
