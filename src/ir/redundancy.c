/* The pass for cross-iteration redundancy elimination. A flux that a stencil reads at eight offsets appears eight times
 * in the graph, as translates of one *shape*. Where it saves work, the shape is computed once a point, into a temporary
 * over a widened box. The choice is greedy: each round stores the shape that saves the most. */
#include <string.h>

#include "base/hash.h"
#include "ir/passes.h"

enum {
    COST_OF_A_TEMPORARY = 14, /* a store, the loop, and the array's share of the cache */
    COST_IN_MEMORY = 64,      /* the same, and a trip to memory and back */
    MOST_VISITS = 4000000     /* bounds the search in a huge formula */
};

/* Translates have one hash, and anchors that differ by the translation. */
typedef struct shape {
    uint64_t hash;
    int64_t anchor[TW_AXES];
    int instruction;
} shape;

typedef struct search {
    tw_formula formula;
    shape *shapes; /* by instruction */
    bool *needed;
} search;

static void find_shape(const search *s, int i) {
    const tw_instruction *step = &s->formula.code[i];
    const tw_node *node = step->node;
    shape *own = &s->shapes[i];
    own->instruction = i;
    own->hash = tw_is_uniform(node) ? (uintptr_t)node : tw_hash_word((uint64_t)node->op, (uint64_t)node->id);
    if (tw_is_uniform(node)) return;
    memcpy(own->anchor, node->offset, sizeof own->anchor);
    unsigned anchored = 0;
    for (int k = 0; k < node->count; k++) {
        const shape *arg = &s->shapes[step->args[k]];
        own->hash = tw_hash_word(own->hash, arg->hash);
        for (int axis = 0; axis < TW_AXES; axis++) {
            if (!(node->args[k]->traits >> axis & 1)) continue;
            if (!(anchored >> axis & 1)) own->anchor[axis] = arg->anchor[axis];
            own->hash = tw_hash_word(own->hash, (uint64_t)(arg->anchor[axis] - own->anchor[axis]));
        }
        anchored |= node->args[k]->traits;
    }
}

/* The cost of some instructions, if those of shape `stored` were loads. */
static int64_t cost_of(const search *s, const int *roots, int count, const shape *stored) {
    int end = 0;
    for (int i = 0; i < count; i++) end = (int)tw_max(end, roots[i] + 1);
    memset(s->needed, 0, (size_t)end * sizeof *s->needed);
    for (int i = 0; i < count; i++) s->needed[roots[i]] = true;
    int64_t cost = 0;
    for (int i = end - 1; i >= 0; i--) {
        const tw_instruction *step = &s->formula.code[i];
        if (!s->needed[i] || tw_is_uniform(step->node)) continue;
        bool loaded = stored && s->shapes[i].hash == stored->hash;
        cost += tw_ops[loaded ? TW_LOAD : step->node->op].cost;
        for (int k = 0; k < step->node->count && !loaded; k++) s->needed[step->args[k]] = true;
    }
    return cost;
}

/* The first instruction of each shape that occurs more than once. */
static int find_candidates(tw_unit *unit, const search *s, int *candidates) {
    tw_table firsts = {0}, listed = {0};
    int count = 0;
    for (int i = 0; i < s->formula.count; i++) {
        const tw_node *node = s->formula.code[i].node;
        if (tw_is_uniform(node) || node->op == TW_LOAD) continue;
        const void **first = tw_table_slot(unit, &firsts, &s->shapes[i].hash, sizeof(uint64_t));
        if (!*first) {
            *first = &s->shapes[i];
            continue;
        }
        const void **again = tw_table_slot(unit, &listed, &s->shapes[i].hash, sizeof(uint64_t));
        if (!*again) candidates[count++] = ((const shape *)*first)->instruction;
        *again = *first;
    }
    tw_table_clear(unit, &firsts);
    tw_table_clear(unit, &listed);
    return count;
}

static const shape *best_to_store(tw_unit *unit, const search *s, int64_t cost_of_temporary) {
    int *candidates = TW_NEW(unit, int, s->formula.count);
    int count = find_candidates(unit, s, candidates);
    int64_t least = cost_of(s, s->formula.roots, s->formula.root_count, NULL);
    const shape *best = NULL;
    for (int64_t i = 0; i < count; i += 1 + (int64_t)count * s->formula.count / MOST_VISITS) {
        const shape *candidate = &s->shapes[candidates[i]];
        int64_t cost = cost_of(s, s->formula.roots, s->formula.root_count, candidate) +
                       cost_of(s, &candidates[i], 1, NULL) + cost_of_temporary;
        if (cost < least) {
            least = cost;
            best = candidate;
        }
    }
    return best;
}

/* The temporary that holds `formula` over `box`: one from earlier in the same stage, or a new one. */
static int temporary(tw_builder *builder, tw_insertion_point insertion, const tw_node *formula, const tw_box *box) {
    const void *key[] = {formula, insertion.routine, insertion.state};
    const void **known = tw_table_slot(builder->graph->unit, &builder->temporaries, key, sizeof key);
    if (*known) {
        int value = ((const tw_node *)*known)->id;
        tw_box covered = tw_box_intersect(box, &builder->program->values.items[value].extent);
        if (tw_box_count(&covered) == tw_box_count(box)) return value;
    }
    int value = tw_add_scratch(builder, "shared", box);
    tw_task task = {.kind = TW_TASK_UPDATE, .label = "shared terms", .box = *box, .is_temporary = true};
    tw_task_store(builder, &task, (tw_store){.value = value}, formula);
    tw_add_task(builder, insertion, task);
    *known = tw_load_value(builder, value, NULL);
    return value;
}

static search find_shapes(tw_graph *graph, const tw_task *task) {
    search s = {.formula = tw_formula_make(graph, &task->roots[TW_INTERIOR], tw_is_uniform)};
    s.shapes = TW_NEW(graph->unit, shape, s.formula.count);
    s.needed = TW_NEW(graph->unit, bool, s.formula.count);
    for (int i = 0; i < s.formula.count; i++) find_shape(&s, i);
    return s;
}

/* Widens `box` to hold the points at which the task reads a shape. */
static void cover_reads(const tw_builder *builder, const tw_task *task, const search *s, uint64_t hash, tw_box *box) {
    for (const shape *member = s->shapes; member < s->shapes + s->formula.count; member++) {
        if (member->hash != hash) continue;
        tw_box read = tw_shifted_box(&builder->program->domain, &task->box, member->anchor, TW_VARIES);
        *box = tw_box_hull(box, &read);
    }
}

/* The temporary also covers what the rest of the task's group reads. `later` has the shapes of those tasks. */
static void store_shape(tw_builder *builder, tw_task *task, const search *s, const shape *stored, const search *later) {
    tw_graph *graph = builder->graph;
    const int64_t *origin = stored->anchor;
    const tw_node *formula =
        tw_translate(graph, s->formula.code[stored->instruction].node, (int64_t[]){-origin[0], -origin[1], -origin[2]});
    tw_box box = {0};
    cover_reads(builder, task, s, stored->hash, &box);
    for (const tw_task *other = task->next_in_group; other; other = other->next_in_group)
        cover_reads(builder, other, later++, stored->hash, &box);
    int value = temporary(builder, tw_insertion_point_of(task), formula, &box);
    /* The memo is keyed by the exact translate, so two shapes with one hash could not be confused. */
    tw_rewriter rewriter = {.graph = graph, .rule = tw_keep_uniform};
    for (const shape *member = s->shapes; member < s->shapes + s->formula.count; member++)
        if (member->hash == stored->hash)
            *tw_memo(graph, &rewriter.memo, tw_translate(graph, formula, member->anchor)) =
                tw_load_value(builder, value, member->anchor);
    TW_EACH (root, task->roots[TW_INTERIOR]) *root = tw_rewrite(&rewriter, *root);
    tw_table_clear(graph->unit, &rewriter.memo);
}

void tw_eliminate_redundancy(tw_builder *builder, tw_task *task) {
    enum { MOST_TEMPORARIES = 32 };
    if (task->on_wall || task->kind == TW_TASK_SAMPLE) return;
    tw_unit *unit = builder->graph->unit;
    TW_LIST(search) later = {0};
    for (int round = 0; round < MOST_TEMPORARIES; round++) {
        search s = find_shapes(builder->graph, task);
        const shape *stored = best_to_store(unit, &s, builder->streams_arrays ? COST_IN_MEMORY : COST_OF_A_TEMPORARY);
        if (!stored) return;
        for (const tw_task *other = task->next_in_group; other && round == 0; other = other->next_in_group)
            TW_PUSH(unit, later, find_shapes(builder->graph, other));
        store_shape(builder, task, &s, stored, later.items);
    }
}
