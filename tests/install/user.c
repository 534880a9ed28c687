/* Runs heat.pde on the tuned path, whose `expect` checks the answer. It is both C and C++. */
#include <stdio.h>
#include <string.h>
#include <tilewave.h>

int main(void) {
    tw_model *model = NULL;
    tw_options options;
    tw_error error;
    memset(&options, 0, sizeof options);
    options.backend = "cpu";
    tw_status status = tw_model_load("heat.pde", &model, &error);
    if (status == TW_OK) status = tw_run(model, &options, NULL, NULL, &error);
    if (status != TW_OK) fprintf(stderr, "%s\n", error.message);
    tw_model_destroy(model);
    return status;
}
