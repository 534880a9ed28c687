/* Steps a model through the C API, for models.py, and prints its measure `result`.
 *   model PATH N STEPS THREADS */
#include <stdio.h>
#include <stdlib.h>
#include <tilewave.h>

int main(int count, char **words) {
    if (count != 5) {
        fputs("usage: model PATH N STEPS THREADS\n", stderr);
        return 1;
    }
    tw_options options = {.threads = (int)strtol(words[4], NULL, 10)};
    tw_model *model = NULL;
    tw_simulation *simulation = NULL;
    tw_error error;
    double result = 0;
    tw_status status = tw_model_load(words[1], &model, &error);
    if (status == TW_OK) status = tw_model_set_param(model, "n", words[2], &error);
    if (status == TW_OK) status = tw_simulation_create(model, &options, &simulation, &error);
    if (status == TW_OK) status = tw_simulation_step(simulation, strtol(words[3], NULL, 10), &error);
    if (status == TW_OK) status = tw_simulation_measure(simulation, "result", &result, 1, &error);
    if (status == TW_OK)
        printf("%.17g\n", result);
    else
        fprintf(stderr, "%s\n", error.message);
    tw_simulation_destroy(simulation);
    tw_model_destroy(model);
    return (int)status;
}
