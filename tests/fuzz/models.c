/* Models, and the checkpoints that they resume from. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "targets.h"

/* A string cannot span lines or be joined to another, so this leaves no path that leads out of the folder. */
static void flatten_paths(uint8_t *text, size_t size) {
    for (size_t at = 0, quote = SIZE_MAX; at < size; at++) {
        if (text[at] == '\n') quote = SIZE_MAX;
        if (text[at] != '"') continue;
        for (; quote < at; quote++)
            if (text[quote] == '/') text[quote] = '_';
        quote = at;
    }
}

/* A sound model is also turned into one kind of source, or takes a step. */
static void use_model(const tw_model *model, size_t choice) {
    static const char *const sources[] = {"c", "cuda", "opencl"};
    char *source = NULL;
    tw_simulation *sim = NULL;
    if (choice % 4 < 3)
        tw_model_emit(model, NULL, sources[choice % 4], &source, NULL);
    else if (tw_simulation_create(model, &(tw_options){.backend = "reference", .threads = 1}, &sim, NULL) == TW_OK)
        tw_simulation_step(sim, 1, NULL);
    tw_simulation_destroy(sim);
    free(source);
}

tw_status read_model(input in, tw_error *error) {
    uint8_t *text = fitted(in, in.size);
    flatten_paths(text, in.size);
    save("model.pde", text, in.size);
    free(text);
    tw_model *model = NULL;
    char *report = NULL;
    TW_TRY(tw_model_load("model.pde", &model, error));
    tw_status status = tw_model_check(model, &(tw_options){.threads = 1}, &report, error);
    require((status == TW_OK) == (report != NULL));
    if (status == TW_OK) use_model(model, in.size);
    free(report);
    tw_model_destroy(model);
    return status;
}

tw_status run_sample_model(const char *steps, const tw_job *job, tw_error *error) {
    tw_model *model = NULL;
    tw_report *report = NULL;
    require(tw_model_load(TESTS "cli/samples/checkpoint_v1.pde", &model, error) == TW_OK);
    require(tw_model_set_setting(model, "steps", steps, error) == TW_OK);
    tw_status status = tw_run(model, &(tw_options){.backend = "reference", .threads = 1}, job, &report, error);
    tw_report_destroy(report);
    tw_model_destroy(model);
    return status;
}

/* The last eight bytes are replaced by the right checksum. */
tw_status read_checkpoint(input in, tw_error *error) {
    enum { BLOCK = 1 << 16 };
    uint64_t checksum = 0;
    uint8_t *bytes = fitted(in, in.size);
    if (in.size >= sizeof checksum) {
        size_t size = in.size - sizeof checksum;
        for (size_t at = 0; at < size; at += BLOCK)
            checksum = tw_hash(checksum, bytes + at, size - at < BLOCK ? size - at : BLOCK);
        memcpy(bytes + size, &checksum, sizeof checksum);
    }
    save("checkpoint", bytes, in.size);
    free(bytes);
    return run_sample_model(
        "10", &(tw_job){.resume = "checkpoint", .outputs = (const char *[]){"measures.csv"}, .output_count = 1}, error);
}
