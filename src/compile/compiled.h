/* A compiled model: the parsed model, its program, and the layout of its grid. It holds no field values, so it can
 * describe a grid of any size. An executor (exec/executor.h) gives it memory and runs it. */
#ifndef TW_COMPILE_COMPILED_H
#define TW_COMPILE_COMPILED_H

#include "backend/backend.h"
#include "compile/input_cache.h"
#include "compile/model.h"
#include "scheme/scheme.h"

typedef struct tw_compiled {
    tw_unit unit; /* the arena that holds the model, the scheme and whatever else lasts as long as they do */
    tw_graph graph;
    const tw_pde *pde;
    const tw_scheme *scheme;
    tw_input_cache own_inputs, *inputs; /* the second is the one in use, which may be shared */
    const tw_backend *backend;          /* for which the program and the halos were chosen */
    tw_engine_options options;
    tw_grid layout;        /* the partition and the halos, with no storage */
    int place_on_computer; /* this rank's number among those on its computer, which chooses its device */
} tw_compiled;

/* Makes the program of a model that is to be differentiated. The first function is as in tw_pde_input. */
typedef struct tw_program_maker {
    const tw_node *(*symbolic_param)(void *context, tw_graph *graph, const char *name, const tw_node *value);
    const tw_scheme *(*build)(void *context, tw_pde *pde, tw_ir_level passes);
    void *context;
} tw_program_maker;

/* Choices beyond the public options. */
typedef struct tw_compile_options {
    tw_input_cache *inputs;   /* a shared cache, which outlives the compiled model; null for one of its own */
    const tw_override *extra; /* more overrides, such as the values of swept params */
    int extra_count;
    tw_ir_level passes;            /* 0 for those that suit the back end */
    tw_ranks *ranks;               /* that share the grid; null if one process has all of it */
    int planned_ranks;             /* without `ranks`: lays out the first of this many blocks, for a prediction */
    const tw_program_maker *maker; /* null for the scheme's own program */
} tw_compile_options;

/* Both kinds of options may be null. The result must be destroyed even after a failure. */
tw_status tw_compile(const tw_model *model, const tw_options *options, const tw_compile_options *choices,
                     tw_compiled **made, tw_error *error);
void tw_compiled_destroy(tw_compiled *compiled);

/* Replaces the scheme, the layout and the options by those for another method, with the same blocks. The old scheme
 * stays valid. After a failure, the caller puts all three back. */
tw_status tw_compiled_change_method(tw_compiled *compiled, tw_method method, tw_ranks *ranks, tw_error *error);

/* Gives two models the deeper of their halos along each axis, so that on equal grids their arrays have equal strides
 * and can be borrowed (exec/borrow.h). Call it before either has an executor. */
void tw_compiled_match_halos(tw_compiled *a, tw_compiled *b);

/* Whether a step that can finish late does so. A device runs ahead of the host instead, where it can. */
static inline bool tw_defers_samples(const tw_compiled *compiled) {
    return !compiled->backend->has_device || compiled->options.backward_step;
}

/* The number of points in the whole grid. */
int64_t tw_grid_points(const tw_compiled *compiled);
/* Where the first rate equation is in the model's text; null if there is none. */
const char *tw_first_rate_at(const tw_compiled *compiled);
/* Refuses a model with rate equations that has no `until`, `steps` or `stop`. */
tw_status tw_require_end(const tw_compiled *compiled, tw_error *error);

/* Like tw_fail, with a message that points at `at` in the model's text, or names only the file if that is null. */
tw_status tw_fail_at(const tw_compiled *compiled, tw_error *error, tw_status status, const char *at, const char *format,
                     ...) TW_PRINTF(5);

/* A few words for a message. */
typedef struct tw_phrase {
    char text[1000];
} tw_phrase;

/* " at x = 0.5, y = 0.25 (index 3, 7)", or nothing for a scalar. */
tw_phrase tw_describe_place(const tw_compiled *compiled, int variable, const int64_t index[TW_AXES]);

#endif
