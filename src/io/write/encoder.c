/* Starts ffmpeg, and sends it the pictures of a movie. */
#include "io/write/encoder.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/ending.h"

/* A palette for each frame lets ffmpeg stream; one for the whole movie would hold every frame in memory. */
static const char *const gif_options[] = {
    "-vf", "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none", "-f", "gif", NULL};
static const char *const mp4_options[] = {"-vf",         "scale=out_color_matrix=bt709,format=yuv420p",
                                          "-colorspace", "bt709",
                                          "-c:v",        "libx264",
                                          "-preset",     "veryfast",
                                          "-crf",        "18",
                                          "-f",          "mp4",
                                          NULL};

/* In a process group of its own, ffmpeg does not get the terminal's Ctrl-C, and ends the movie when its input ends. */
static int spawn(tw_encoder *encoder, const char *const *arguments, int input) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(encoder->replacement.file), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(encoder->log), STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t process = 0;
    int code = posix_spawnp(&process, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    if (!code) encoder->process = process;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* Returns an errno value. The movie is named by its descriptor, since an ffmpeg that outlives a killed run must not
 * find the next run's file under the same name. */
static int run_ffmpeg(tw_encoder *encoder, tw_picture size, int input) {
    char dimensions[32];
    snprintf(dimensions, sizeof dimensions, "%dx%d", size.width, size.height);
    const char *arguments[32] = {"ffmpeg",        "-v",    "error",       "-xerror",  "-y",         "-f", "rawvideo",
                                 "-pixel_format", "rgb24", "-video_size", dimensions, "-framerate", "25", "-i",
                                 "pipe:0"};
    const char **next = arguments;
    while (*next) next++;
    for (const char *const *option = tw_has_ending(encoder->replacement.path, ".gif") ? gif_options : mp4_options;
         *option;)
        *next++ = *option++;
    *next = "file:/proc/self/fd/1";
    return spawn(encoder, arguments, input);
}

tw_status tw_encoder_start(tw_encoder *encoder, const char *path, tw_picture size, tw_error *error) {
    TW_TRY(tw_replacement_open(path, &encoder->replacement, error));
    int ends[2]; /* of a socket, since a write to that can be told not to raise SIGPIPE */
    encoder->log = fdopen(memfd_create("ffmpeg", MFD_CLOEXEC), "r");
    if (!encoder->log || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    int code = run_ffmpeg(encoder, size, ends[1]);
    close(ends[1]);
    encoder->input = ends[0];
    if (!code) return TW_OK;
    close(ends[0]);
    return tw_fail(error, TW_SYSTEM, "%s needs ffmpeg on PATH (the package ffmpeg): %s", path, strerror(code));
}

/* Returns ffmpeg's wait status. */
static int wait_for_end(tw_encoder *encoder) {
    int status = -1;
    close(encoder->input);
    (void)TEMP_FAILURE_RETRY(waitpid(encoder->process, &status, 0));
    encoder->process = 0;
    return status;
}

/* Some versions report a failed write and still exit with status 0. */
static bool tells_of_lost_data(const char *line) {
    static const char *const signs[] = {"No space left",      "quota exceeded", "File too large",
                                        "Input/output error", "Error writing",  "Error closing"};
    for (int i = 0; i < TW_COUNT(signs); i++)
        if (strstr(line, signs[i])) return true;
    return false;
}

/* Gives the line that tells of lost data, and true; or else the end of the log. Harmless lines, such as those of the
 * loader, may come before either. */
static bool read_log(const tw_encoder *encoder, char *complaint, int size) {
    rewind(encoder->log);
    while (fgets(complaint, size, encoder->log))
        if (tells_of_lost_data(complaint)) return true;
    fseeko(encoder->log, tw_max(ftello(encoder->log) - size + 1, 0), SEEK_SET);
    complaint[fread(complaint, 1, (size_t)size - 1, encoder->log)] = 0;
    return false;
}

static tw_status end(tw_encoder *encoder, bool all_sent, tw_error *error) {
    char complaint[1024];
    struct stat movie;
    int status = wait_for_end(encoder);
    bool has_lost_data = read_log(encoder, complaint, sizeof complaint);
    bool has_movie = fstat(fileno(encoder->replacement.file), &movie) == 0 && movie.st_size > 0;
    if (status == 0 && all_sent && has_movie && !has_lost_data) return TW_OK;
    if (WIFSIGNALED(status) && !has_lost_data)
        snprintf(complaint, sizeof complaint, "it was killed by signal %d", WTERMSIG(status));
    size_t length = strlen(complaint);
    if (length && complaint[length - 1] == '\n') complaint[length - 1] = 0;
    return tw_fail(error, TW_SYSTEM, "ffmpeg could not write %s: %s", encoder->replacement.path,
                   length ? complaint : "it stopped early");
}

tw_status tw_encoder_send(tw_encoder *encoder, tw_picture picture, tw_error *error) {
    for (size_t done = 0, size = 3 * (size_t)picture.width * (size_t)picture.height; done < size;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(encoder->input, picture.rgb + done, size - done, MSG_NOSIGNAL));
        if (sent < 0) return end(encoder, false, error);
        done += (size_t)sent;
    }
    return TW_OK;
}

tw_status tw_encoder_commit(tw_encoder *encoder, tw_destination *destination, tw_error *error) {
    TW_TRY(end(encoder, true, error));
    return tw_destination_commit(destination, &encoder->replacement, false, error);
}

void tw_encoder_release(tw_encoder *encoder) {
    if (encoder->process) wait_for_end(encoder);
    if (encoder->log) fclose(encoder->log);
    tw_replacement_abandon(&encoder->replacement);
}
