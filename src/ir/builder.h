/* Adding tasks to a program. Each goes through the passes here, and gets the ghosts that it reads. */
#ifndef TW_IR_BUILDER_H
#define TW_IR_BUILDER_H

#include "ir/program.h"

/* How far beyond its extent a value is read: [axis][0] below, [axis][1] above. */
typedef struct tw_ghosts {
    int64_t depth[TW_AXES][2];
    bool corners;
} tw_ghosts;

typedef struct tw_builder tw_builder;

/* Where a task goes, and the moment that it belongs to. */
typedef struct tw_place {
    tw_routine *routine;
    const void *moment; /* the front end's; ghosts that vary in time are filled again for another moment */
} tw_place;

struct tw_builder {
    tw_graph *graph;
    tw_program *program;
    bool optimise; /* else nothing is stored or rearranged that need not be */
    /* Steady work goes to prepare[1] if it depends on dt, else to prepare[0]. While they are null, it stays in place.
     */
    tw_routine *prepare[2];
    /* The front end says if a value's walls vary in time, and adds the tasks that fill them as far as it can. */
    bool (*walls_vary)(tw_builder *builder, int value);
    void (*fill_walls)(tw_builder *builder, tw_place place, int value, const tw_ghosts *ghosts);
    TW_LIST(struct tw_filling) fillings; /* by value */
    tw_table regions, hoisted, staged;
};

typedef struct tw_filling {
    tw_place place;
    tw_ghosts ghosts;
    bool busy;
} tw_filling;

tw_routine *tw_add_routine(tw_builder *builder, const char *name, bool exact);

/* A value with no family is settled at once. */
int tw_add_value(tw_builder *builder, tw_buffer form, const tw_box *extent);

/* An unsteady array on every axis, in the working precision. */
int tw_add_scratch(tw_builder *builder, const char *name, const tw_box *extent);

const tw_node *tw_load_value(tw_builder *builder, int value, const int64_t offset[TW_AXES]);

/* New slots, for a number (length 0) or a vector. */
const tw_node *tw_add_slot(tw_builder *builder, unsigned traits, int64_t length);

/* Where work with these traits belongs. */
tw_place tw_place_for(const tw_builder *builder, tw_place place, unsigned traits);

void tw_task_store(tw_builder *builder, tw_task *task, tw_store store, const tw_node *root);

/* Takes a task with its formulas in roots[TW_PLAIN]. */
tw_task *tw_add_task(tw_builder *builder, tw_place place, tw_task task);
/* The same for tasks that read none of each other's results, and so can share temporaries. Gives the last. */
tw_task *tw_add_tasks(tw_builder *builder, tw_place place, tw_task *tasks, int count);

/* 1 inside the box, else 0. It varies only along the axes on which the box is narrower than `within`. */
const tw_node *tw_region(tw_builder *builder, const tw_box *box, const tw_box *within);
const tw_node *tw_without_regions(tw_graph *graph, const tw_node *node);

/* The passes that tw_add_task calls. */
void tw_split_patches(tw_builder *builder, tw_task *task);
void tw_hoist_steady(tw_builder *builder, tw_place place, tw_task *task, int variant);
/* Its temporaries also cover what the tasks after it, up to `end`, could read of them. */
void tw_stage_shifted(tw_builder *builder, tw_place place, tw_task *task, const tw_task *end);

/* Makes one task of updates that read the same arrays. Only back ends on the host can trim its stores. */
void tw_merge_updates(tw_builder *builder, tw_routine *routine);

/* The node evaluated `shift` points further on. */
const tw_node *tw_translate(tw_graph *graph, const tw_node *node, const int64_t shift[TW_AXES]);

/* The points of an array on `axes` that are read from `box` at `shift`. A periodic axis is always whole. */
tw_box tw_shifted_box(const tw_domain *domain, const tw_box *box, const int64_t shift[TW_AXES], unsigned axes);

#endif
