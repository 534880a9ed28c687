/* check_spills [--may-spill] FILE_OR_FOLDER...
 * Compiles CUDA text for an H100 with the real NVRTC, as the product would, and prints each kernel's registers. Fails
 * if a text does not compile or a kernel spills. Exits with 77, for "skipped", if there is no NVRTC. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "device/nvrtc.h"

enum { SKIPPED = 77 };

static tw_status compile(const char *source, bool flushing, tw_text *report, tw_error *error) {
    char *cubin = NULL;
    tw_status status = tw_nvrtc_compile(source, (tw_cuda_target){90, 13, flushing}, &cubin, report, error);
    free(cubin);
    return status;
}

static int count(const char *text, const char *part) {
    int found = 0;
    for (; (text = strstr(text, part)); text++) found++;
    return found;
}

static bool check_file(const char *path, bool may_spill) {
    char *source = NULL;
    size_t size = 0;
    tw_error error;
    tw_text report = {0};
    tw_text_add(&report, "%s\n", path);
    bool compiled = tw_file_read(path, 1 << 30, &source, &size, &error) == TW_OK &&
                    compile(source, strstr(path, ".flushing."), &report, &error) == TW_OK;
    printf("%s%s\n", report.data, compiled ? "" : error.message);
    int functions = count(report.data, " bytes spill stores"), clean = count(report.data, " 0 bytes spill stores");
    if (compiled && clean < functions && !may_spill) printf("FAILED: %d kernels spill registers\n", functions - clean);
    free(source);
    free(report.data);
    return compiled && functions && (clean == functions || may_spill);
}

static bool check(const char *path, bool may_spill) {
    DIR *folder = opendir(path);
    if (!folder) return check_file(path, may_spill);
    int files = 0, passed = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char inside[PATH_MAX];
        if (entry->d_name[0] == '.') continue;
        snprintf(inside, sizeof inside, "%s/%s", path, entry->d_name);
        files++;
        passed += check_file(inside, may_spill);
    }
    closedir(folder);
    return files && passed == files;
}

int main(int argc, char **argv) {
    tw_error error;
    tw_text report = {0};
    tw_status status = compile("extern \"C\" __global__ void nothing() {}", false, &report, &error);
    free(report.data);
    if (status != TW_OK) {
        puts(error.message);
        return strstr(error.message, "needs the package") ? SKIPPED : EXIT_FAILURE;
    }
    bool may_spill = argc > 1 && !strcmp(argv[1], "--may-spill"), passed = argc > 1 + may_spill;
    for (int i = 1 + may_spill; i < argc; i++) passed &= check(argv[i], may_spill);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
