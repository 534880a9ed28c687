/* The loop fusion pass. Updates that read the same arrays become one task, which loads them once. Staggered fields'
 * boxes differ by a point or two, so the task covers their hull and each store is trimmed to its own:
 *
 *     u    |_|_|_|      Formulas are computed over the whole hull, and what lies outside a store's box is dropped.
 *     p   |_|_|_|_|     Their arithmetic is already fixed, so no bit changes.
 */
#include <stdlib.h>
#include <string.h>

#include "ir/passes.h"

enum {
    MOST_TRIM = 2,
    MOST_STORES = 12,
    LONGEST_FUSED = 400,   /* instructions */
    LONGEST_CHAINED = 120, /* a longer formula is better as a kernel that serves every stage */
    FURTHEST = 48          /* tasks between the two */
};

/* How a value is touched by the earlier of the two updates, and by the tasks between that must stay after it. */
enum { READ = 1, WRITTEN = 2, READ_AFTER = 4, WRITTEN_AFTER = 8 };

typedef struct entry {
    tw_task *task;
    tw_nodes loads;
    int length;
    bool stays_after;
} entry;

typedef struct fuser {
    tw_builder *builder;
    const tw_value *values;
    unsigned char *marks; /* by value */
    entry *entries;
    int count;
} fuser;

static entry entry_for(tw_graph *graph, tw_task *task) {
    const tw_nodes *roots = &task->roots[TW_INTERIOR];
    return (entry){task, tw_task_loads(graph, task),
                   tw_collect(graph, roots->items, roots->count, tw_is_uniform).count};
}

static bool is_movable(const tw_task *task) {
    return !task->exact && (task->kind == TW_TASK_UPDATE || task->kind == TW_TASK_WRAP);
}

/* A mere copy is left alone, because buffer assignment often makes it needless. */
static bool is_fusible(const entry *e) {
    const tw_task *task = e->task;
    return task->kind == TW_TASK_UPDATE && !task->exact && !task->on_wall && !tw_box_is_empty(&task->box) &&
           e->length > 1;
}

static bool has_same_peeled_boxes(const tw_task *a, const tw_task *b) {
    return a->peeled.count == b->peeled.count &&
           !memcmp(a->peeled.items, b->peeled.items, (size_t)a->peeled.count * sizeof(tw_box));
}

/* A peeled box's formula rounds in its own way, so no point may take it that did not before. */
static bool fit_together(const entry *first, const entry *second) {
    const tw_task *a = first->task, *b = second->task;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (llabs(a->box.lo[axis] - b->box.lo[axis]) > MOST_TRIM ||
            llabs(a->box.hi[axis] - b->box.hi[axis]) > MOST_TRIM)
            return false;
    return first->length + second->length <= LONGEST_FUSED && a->stores.count + b->stores.count <= MOST_STORES &&
           (!a->peeled.count || !b->peeled.count || has_same_peeled_boxes(a, b));
}

/* Where boundary conditions are steady, ghosts that were already filled get the same numbers again. */
static bool only_adds_ghosts(const fuser *m, const tw_task *task, const tw_store *store) {
    return task->kind == TW_TASK_WRAP ||
           (task->on_wall && store->offset[task->axis] && !m->values[store->value].boundary_varies);
}

static bool must_stay_after(const fuser *m, const entry *e) {
    bool must = false;
    TW_EACH (load, e->loads) must |= m->marks[(*load)->id] & (WRITTEN | WRITTEN_AFTER);
    TW_EACH (store, e->task->stores)
        must |= m->marks[store->value] & (only_adds_ghosts(m, e->task, store) ? WRITTEN | WRITTEN_AFTER : ~0);
    return must;
}

static void mark_tasks(fuser *m, entry *first, const entry *second) {
    TW_EACH (load, first->loads) m->marks[(*load)->id] |= READ;
    TW_EACH (store, first->task->stores) m->marks[store->value] |= WRITTEN;
    for (entry *e = first + 1; e < second; e++) {
        e->stays_after = must_stay_after(m, e);
        if (!e->stays_after) continue;
        TW_EACH (load, e->loads) m->marks[(*load)->id] |= READ_AFTER;
        TW_EACH (store, e->task->stores) m->marks[store->value] |= WRITTEN_AFTER;
    }
}

static void clear_marks(fuser *m, const entry *first, const entry *second) {
    for (const entry *e = first; e < second; e++) {
        TW_EACH (load, e->loads) m->marks[(*load)->id] = 0;
        TW_EACH (store, e->task->stores) m->marks[store->value] = 0;
    }
}

/* The second may take a result of the first from its register, if that is just what it would have loaded. */
static bool can_pass_on(const fuser *m, const entry *first, const entry *second, const tw_node *load) {
    const tw_task *task = first->task;
    int root = 0;
    while (task->stores.items[root].value != load->id) root++;
    tw_box stored = tw_store_box(task, &task->stores.items[root]), read = tw_box_intersect(&stored, &second->task->box);
    bool is_uniform = tw_is_uniform(task->roots[TW_INTERIOR].items[root]) ||
                      (task->peeled.count && tw_is_uniform(task->roots[TW_PEELED].items[root]));
    return !(load->traits & TW_NEIGHBOUR) && !is_uniform && tw_box_count(&read) == tw_box_count(&second->task->box) &&
           m->values[load->id].form.type == m->builder->program->type &&
           first->length + second->length <= LONGEST_CHAINED;
}

/* Whether the second could have overwritten a field whose neighbours the first reads, and would need another array. */
static bool costs_an_array(const fuser *m, const entry *first, const entry *second) {
    TW_EACH (load, first->loads) {
        int family = m->values[(*load)->id].form.family;
        bool replaces = false;
        TW_EACH (store, second->task->stores) replaces |= family >= 0 && m->values[store->value].form.family == family;
        TW_EACH (other, second->loads) replaces &= (*other)->id != (*load)->id || !((*other)->traits & TW_NEIGHBOUR);
        if (replaces && (*load)->traits & TW_NEIGHBOUR) return true;
    }
    return false;
}

static bool should_fuse(const fuser *m, const entry *first, const entry *second) {
    bool shares = false;
    TW_EACH (store, second->task->stores)
        if (m->marks[store->value]) return false;
    TW_EACH (load, second->loads) {
        int marks = m->marks[(*load)->id];
        if (marks & WRITTEN_AFTER || (marks & WRITTEN && !can_pass_on(m, first, second, *load))) return false;
        shares |= marks & (READ | WRITTEN) &&
                  __builtin_popcount((*load)->traits & TW_VARIES) == m->builder->program->domain.rank;
    }
    return shares && !costs_an_array(m, first, second);
}

static void add_stores(tw_unit *unit, tw_task *fused, const tw_task *task) {
    TW_EACH (store, task->stores) {
        tw_store trimmed = *store;
        for (int axis = 0; axis < TW_AXES; axis++) {
            trimmed.trim[axis][0] += (int)(task->box.lo[axis] - fused->box.lo[axis]);
            trimmed.trim[axis][1] += (int)(fused->box.hi[axis] - task->box.hi[axis]);
        }
        TW_PUSH(unit, fused->stores, trimmed);
    }
}

static tw_task *fuse(tw_builder *builder, const tw_task *a, const tw_task *b) {
    tw_graph *graph = builder->graph;
    tw_task fused = {.kind = TW_TASK_UPDATE, .at = a->at, .label = a->label, .box = tw_box_hull(&a->box, &b->box)};
    fused.routine = a->routine;
    fused.peeled = (a->peeled.count ? a : b)->peeled;
    add_stores(graph->unit, &fused, a);
    add_stores(graph->unit, &fused, b);
    for (int variant = 0; variant < (fused.peeled.count ? TW_VARIANTS : 1); variant++) {
        tw_rewriter passing = {.graph = graph, .rule = tw_keep_uniform, .literal = true};
        TW_EACH (store, a->stores) {
            const tw_node *root = a->roots[a->peeled.count ? variant : TW_INTERIOR].items[store - a->stores.items];
            *tw_memo(graph, &passing.memo, tw_load_value(builder, store->value, NULL)) = root;
            TW_PUSH(graph->unit, fused.roots[variant], root);
        }
        TW_EACH (root, b->roots[b->peeled.count ? variant : TW_INTERIOR])
            TW_PUSH(graph->unit, fused.roots[variant], tw_rewrite(&passing, *root));
    }
    return tw_unit_copy(graph->unit, &fused, sizeof fused);
}

/* The tasks between go before the merged one if they can, and else keep their place after it. */
static void move_together(fuser *m, entry *first, const entry *second) {
    entry fused = entry_for(m->builder->graph, fuse(m->builder, first->task, second->task));
    entry after[FURTHEST];
    int count = 0;
    for (const entry *e = first + 1; e < second; e++) {
        if (e->stays_after)
            after[count++] = *e;
        else
            *first++ = *e;
    }
    *first = fused;
    memcpy(first + 1, after, (size_t)count * sizeof *after);
}

/* Tries the earlier tasks, nearest first. False if the last entry stays a task of its own. */
static bool fuse_last(fuser *m) {
    const entry *second = &m->entries[m->count - 1];
    if (!is_fusible(second)) return false;
    for (int i = m->count - 2; i >= 0 && i >= m->count - FURTHEST; i--) {
        entry *first = &m->entries[i];
        if (!is_movable(first->task)) break;
        if (!is_fusible(first) || !fit_together(first, second)) continue;
        mark_tasks(m, first, second);
        bool fuses = should_fuse(m, first, second);
        clear_marks(m, first, second);
        if (!fuses) continue;
        move_together(m, first, second);
        return true;
    }
    return false;
}

void tw_fuse_updates(tw_builder *builder, tw_routine *routine) {
    if (!routine->may_fuse) return;
    tw_unit *unit = builder->graph->unit;
    fuser m = {builder, builder->program->values.items, TW_NEW(unit, unsigned char, builder->program->values.count),
               TW_NEW(unit, entry, routine->tasks.count), 0};
    TW_EACH (task, routine->tasks) {
        m.entries[m.count++] = entry_for(builder->graph, *task);
        if (fuse_last(&m)) m.count--;
    }
    routine->tasks.count = m.count;
    for (int i = 0; i < m.count; i++) routine->tasks.items[i] = m.entries[i].task;
}
