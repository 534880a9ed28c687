#include "compilation.h"

#include <stdlib.h>
#include <string.h>

#include "ir/print.h"
#include "ir/verify.h"
#include "unit.h"

typedef struct job {
    compilation c;
    const char *model;
    void (*examine)(compilation *c);
} job;

static void lower_and_examine(void *context) {
    job *j = context;
    compilation *c = &j->c;
    c->graph.unit = &c->unit;
    tw_pde_input input = {.name = "model", .folder = "", .text = j->model, .length = strlen(j->model)};
    c->lowering = tw_lower_model(tw_pde_parse(&c->graph, &input), TW_FUSED);
    c->program = &c->lowering->scheme->program;
    c->step = c->lowering->scheme->step;
    j->examine(c);
}

void compile_and(const char *model, void (*examine)(compilation *c)) {
    job j = {.model = model, .examine = examine};
    tw_error error;
    tw_status status = tw_unit_try(&j.c.unit, lower_and_examine, &j, &error);
    tw_unit_release(&j.c.unit);
    free(j.c.text.data);
    if (status != TW_OK) fail_msg("%s", error.message);
}

void run_through(compilation *c, tw_compiler_pass_id last) {
    tw_builder *builder = &c->lowering->builder;
    for (int pass = builder->passes_begun; pass <= (int)last; pass++) {
        tw_run_next_pass(builder);
        const char *fault = tw_verify_program(&c->graph, c->program, (tw_compiler_pass_id)pass);
        if (fault) fail_msg("after %s: %s", tw_compiler_passes[pass].name, fault);
    }
}

const char *dump_of_step(compilation *c) {
    tw_program step_alone = *c->program;
    step_alone.routines.items = &c->step;
    step_alone.routines.count = 1;
    c->text.length = 0;
    tw_print_program(&step_alone, &c->text);
    return c->text.data;
}

const char *plain_step(compilation *c) {
    c->text.length = 0;
    tw_print_plain_routine(c->program, c->step, NULL, &c->text);
    return c->text.data;
}

tw_task *first_task(const compilation *c, tw_task_kind kind) {
    TW_EACH (task, c->step->tasks)
        if ((*task)->kind == kind) return *task;
    fail_msg("the step has no %s task", tw_task_kinds[kind].name);
    return NULL;
}
