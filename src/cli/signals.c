/* SIGINT and SIGTERM only ask the work to stop, so that it can close its outputs. */
#include <signal.h>

#include "cli/cli.h"

static volatile sig_atomic_t caught; /* a handler can reach nothing but a global */

static void catch_signal(int number) {
    caught = number;
}

int cli_signal(void) {
    return caught;
}

/* A second Ctrl-C ends the process at once. A file over its size limit gives an error, not a signal. */
void cli_catch_signals(void) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = catch_signal, .sa_flags = SA_RESTART | (int)SA_RESETHAND},
              NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = catch_signal, .sa_flags = SA_RESTART}, NULL);
    signal(SIGXFSZ, SIG_IGN);
}
