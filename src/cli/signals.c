/* Signals that would end the process only ask the work to stop, so that it can close its outputs. */
#include <signal.h>
#include <unistd.h>

#include "cli/cli.h"

static volatile sig_atomic_t caught, is_watched; /* a handler can reach nothing but a global */

/* Until some work polls for signals, a signal ends the process at once. No outputs are open yet, and a long load or a
 * GPU's compiler would never poll. */
static void catch_signal(int number) {
    if (!is_watched) _exit(128 + number);
    caught = number;
}

int cli_signal(void) {
    is_watched = 1;
    return caught;
}

void cli_catch_signals(void) {
    struct sigaction stop = {.sa_handler = catch_signal, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGXCPU, &stop, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as it is under nohup */
        sigaction(SIGHUP, &stop, NULL);
    stop.sa_flags |= (int)SA_RESETHAND; /* a second Ctrl-C ends the process at once */
    sigaction(SIGINT, &stop, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a file over its size limit gives an error instead */
    signal(SIGPIPE, SIG_IGN); /* a run outlives the reader of its progress */
    signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, the compiler's and ffmpeg's statuses would be lost */
}
