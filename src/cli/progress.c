/* The progress bar: redrawn in place on a terminal, and an occasional plain line anywhere else. */
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/cli.h"

static void format_duration(double seconds, char text[32]) {
    long whole = lround(fmin(seconds, 1e9));
    if (whole < 60)
        snprintf(text, 32, "%ld s", whole);
    else if (whole < 3600)
        snprintf(text, 32, "%ld min %02ld s", whole / 60, whole % 60);
    else
        snprintf(text, 32, "%ld h %02ld min", whole / 3600, whole / 60 % 60);
}

static void draw(double fraction, const char *line) {
    enum { WIDEST_BAR = 30, PERCENTAGE = 7 };
    struct winsize window = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    int width = fraction < 0 ? 0 : (int)fmin(WIDEST_BAR, columns - PERCENTAGE - 1 - fmax(52, (double)strlen(line)));
    fputc('\r', stderr);
    for (int i = 0; i < width; i++) fputs(i < fraction * width ? "█" : "░", stderr);
    if (width > 0) fprintf(stderr, " %3.0f%%  ", 100 * fraction);
    fprintf(stderr, "%.*s\033[K", columns - 1, line);
}

/* The time left comes from the pace since the activity's first report, so it is right for a resumed run too. */
void cli_progress_show_activity(cli_progress *bar, const char *activity, double fraction, double seconds) {
    if (!bar->has_first || fraction < bar->last_fraction) {
        bar->has_first = true;
        bar->first_fraction = fraction;
        bar->first_seconds = seconds;
    }
    bar->last_fraction = fraction;
    double interval = bar->is_terminal ? 0.1 : fmin(60, fmax(1, bar->shown_at / 5));
    if (bar->quiet || seconds - bar->shown_at < interval) return;
    bar->shown_at = seconds;
    char line[200], left[32] = "";
    double gained = fraction - bar->first_fraction;
    if (fraction >= 0 && gained > 0) format_duration((1 - fraction) * (seconds - bar->first_seconds) / gained, left);
    snprintf(line, sizeof line, "%s  %s%s", activity, left, *left ? " left" : "");
    if (bar->is_terminal) {
        draw(fraction, line);
        bar->is_drawn = true;
    } else if (fraction >= 0)
        fprintf(stderr, "%3.0f%%  %s\n", 100 * fraction, line);
    else
        fprintf(stderr, "%s\n", line);
}

void cli_progress_show(cli_progress *bar, const tw_progress *progress) {
    char place[64], activity[128];
    if (progress->members > 1)
        snprintf(place, sizeof place, "member %d of %d", progress->members_done + 1, progress->members);
    else
        snprintf(place, sizeof place, "step %lld  t = %.4g", (long long)progress->steps, progress->time);
    snprintf(activity, sizeof activity, "%s  %.*f Mcells/s", place,
             progress->cell_updates < 1e7 * progress->seconds ? 2 : 0,
             progress->cell_updates / progress->seconds / 1e6);
    cli_progress_show_activity(bar, activity, progress->fraction, progress->seconds);
}

void cli_progress_clear(cli_progress *bar) {
    if (bar->is_drawn) fputs("\r\033[K", stderr);
    bar->is_drawn = false;
}
