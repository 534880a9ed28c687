/* From source to a loaded library: the system's C compiler, run without a shell, behind a cache. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/cpu/kernels.h"
#include "base/cache.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/keep.h"

enum { MOST_WORDS = 32, LONGEST_PATH = PATH_MAX + 64 };

static const char *const flags[] = {"-O2",
                                    "-march=native",
                                    "-ffp-contract=off",
                                    "-fno-math-errno",
                                    "-fno-strict-aliasing",
                                    "-ftree-vectorize",
#ifdef __x86_64__
                                    "-mprefer-vector-width=512",
#endif
                                    "-fPIC",
                                    "-shared",
                                    "-pipe",
                                    "-w"};

typedef struct compiler {
    char command[PATH_MAX], path[PATH_MAX];
    const char *words[MOST_WORDS + TW_COUNT(flags) + 8];
    int count;
    struct stat file;
} compiler;

static bool locate(compiler *cc, const char *name) {
    const char *folders = strchr(name, '/') ? "" : getenv("PATH");
    for (; folders; folders = strchr(folders, ':') ? strchr(folders, ':') + 1 : NULL) {
        int length = (int)strcspn(folders, ":");
        snprintf(cc->path, sizeof cc->path, "%.*s%s%s", length, folders, length ? "/" : "", name);
        if (stat(cc->path, &cc->file) == 0 && S_ISREG(cc->file.st_mode) && access(cc->path, X_OK) == 0) return true;
    }
    return false;
}

/* $CC may carry arguments, as in make. They come after ours, so they can change the target. */
static tw_status find_compiler(compiler *cc, tw_error *error) {
    const char *chosen = getenv("CC");
    char *rest = NULL;
    snprintf(cc->command, sizeof cc->command, "%s", chosen ? chosen : "");
    char *word = strtok_r(cc->command, " \t", &rest);
    if (!(word ? locate(cc, word) : locate(cc, "cc") || locate(cc, "gcc") || locate(cc, "clang")))
        return tw_fail(error, TW_SYSTEM,
                       "the cpu back end needs a C compiler, and %s%s was not found. Install gcc or clang, or run "
                       "slowly without one: --backend reference",
                       word ? "CC=" : "", word ? word : "cc");
    cc->words[cc->count++] = cc->path;
    for (word = word ? strtok_r(NULL, " \t", &rest) : NULL; word && *word != '-' && cc->count < 4;
         word = strtok_r(NULL, " \t", &rest))
        cc->words[cc->count++] = word;
    for (int i = 0; i < TW_COUNT(flags); i++) cc->words[cc->count++] = flags[i];
    for (; word && cc->count < MOST_WORDS; word = strtok_r(NULL, " \t", &rest)) cc->words[cc->count++] = word;
    return TW_OK;
}

static tw_kept_name name_entry(const compiler *cc, const char *source) {
    uint64_t tools = tw_cache_hash_processor(tw_hash_word((uint64_t)cc->file.st_size, (uint64_t)cc->file.st_mtime));
    for (int i = 0; i < cc->count; i++) tools = tw_hash_text(tools, cc->words[i]);
    return tw_keep_name(tools, source, "so");
}

static tw_status wait_for_compiler(const compiler *cc, const char *log, tw_error *error) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    int failure = posix_spawn(&child, cc->path, &actions, NULL, (char *const *)cc->words, environ), outcome = 0;
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        return tw_fail(error, TW_SYSTEM, "cannot start the C compiler %s: %s. --backend reference needs none", cc->path,
                       strerror(failure));
    while (waitpid(child, &outcome, 0) < 0 && errno == EINTR) {
    }
    if (WIFEXITED(outcome) && WEXITSTATUS(outcome) == 0) return TW_OK;
    char *output = NULL;
    size_t size = 0;
    tw_file_read(log, 1 << 24, &output, &size, NULL);
    tw_error_set(error, "the C compiler %s %s. --backend reference needs none\n%.1200s", cc->path,
                 WIFEXITED(outcome) ? "failed" : "was killed", output ? output : "");
    free(output);
    return TW_SYSTEM;
}

static tw_status build(compiler cc, const char *source, const char paths[3][LONGEST_PATH], tw_error *error) {
    tw_replacement file;
    TW_TRY(tw_replacement_open(paths[0], &file, error));
    fputs(source, file.file);
    TW_TRY(tw_replacement_commit(&file, false, error));
    const char *ending[] = {paths[0], "-o", paths[1], "-lm", NULL};
    memcpy(cc.words + cc.count, ending, sizeof ending);
    TW_TRY(wait_for_compiler(&cc, paths[2], error));
    return tw_cache_seal(paths[1], error);
}

static tw_status open_library(const char *path, void **library, tw_error *error) {
    *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return *library ? TW_OK : tw_fail(error, TW_SYSTEM, "cannot load the compiled kernels: %s", dlerror());
}

/* It builds in a folder of its own, so that an entry appears whole or not at all. Without `entry`, nothing is kept. */
static tw_status compile(const compiler *cc, const char *source, const char *parent, const char *entry, void **library,
                         tw_error *error) {
    static const char *const names[] = {"kernels.c", "kernels.so", "log"};
    char folder[PATH_MAX], paths[3][LONGEST_PATH];
    snprintf(folder, sizeof folder, "%.*s/tilewave-XXXXXX", PATH_MAX - 32, parent);
    if (!mkdtemp(folder)) return tw_fail(error, TW_SYSTEM, "cannot compile in %s: %s", parent, strerror(errno));
    for (int i = 0; i < 3; i++) snprintf(paths[i], sizeof paths[i], "%s/%s", folder, names[i]);
    tw_status status = build(*cc, source, paths, error);
    if (status == TW_OK)
        status = open_library(entry && rename(paths[1], entry) == 0 ? entry : paths[1], library, error);
    for (int i = 0; i < 3; i++) unlink(paths[i]);
    rmdir(folder);
    return status;
}

tw_status tw_kernels_load(const char *source, const tw_notes *notes, void **library, tw_error *error) {
    compiler cc = {0};
    TW_TRY(find_compiler(&cc, error));
    char folder[PATH_MAX], entry[LONGEST_PATH];
    tw_error why_not;
    if (!tw_cache_folder(folder, &why_not)) {
        tw_note(notes, "note: compiled kernels will not be kept: %s", why_not.message);
        return compile(&cc, source, getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", NULL, library, error);
    }
    snprintf(entry, sizeof entry, "%s/%s", folder, name_entry(&cc, source).text);
    tw_status status = TW_OK;
    /* The members of a sweep wait here for the first to compile. */
#pragma omp critical(tw_compile)
    if (!tw_cache_is_sound(entry) || open_library(entry, library, NULL) != TW_OK) {
        tw_cache_trim(folder);
        status = compile(&cc, source, folder, entry, library, error);
    }
    return status;
}
