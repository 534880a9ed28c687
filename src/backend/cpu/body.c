/* Prints the C statements of a kernel's inner loop, from an unrolled body (unroll.h): loads, arithmetic and stores
 * on whole vectors, with the primitives of prelude.h. */
#include "backend/cpu/body.h"

#include <stdlib.h>
#include <string.h>

#include "backend/worker.h"

enum { WATCHES = 2 }; /* independent accumulators that check stores for values that are not finite */

tw_array tw_layout_of(const tw_cpu_printer *p, int access) {
    return tw_grid_layout(p->grid, &p->grid->program->buffers.items[p->task->accesses.items[access].buffer]);
}

void tw_print_array(const tw_cpu_printer *p, int access) {
    enum { LONGEST = 24 };
    const char *name = p->named ? p->grid->program->buffers.items[p->task->accesses.items[access].buffer].name : "";
    int length = (int)strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    tw_text_add(p->text, "%.*s_a%d", name[0] == '_' ? 0 : (int)tw_min(length, LONGEST), name, access);
}

static int64_t shift_of_copy(const tw_cpu_printer *p, int copy, int axis) {
    return tw_copy_shift(p->body, copy, axis, p->last);
}

static void print_address(const tw_cpu_printer *p, int access, const int64_t offset[TW_AXES], int copy) {
    tw_array layout = tw_layout_of(p, access);
    int64_t distance = 0;
    for (int axis = 0; axis <= p->last; axis++)
        distance += (offset[axis] + shift_of_copy(p, copy, axis)) * layout.stride[axis];
    tw_print_array(p, access);
    if (layout.stride[p->last]) tw_text_add(p->text, " + k");
    if (distance) tw_text_add(p->text, " %c %lld", distance < 0 ? '-' : '+', llabs(distance));
}

static const char *element_name(tw_type type) {
    return type == TW_BF16 || type == TW_F16 ? tw_type_name(type) : "real";
}

static void print_load(const tw_cpu_printer *p, const tw_term *term) {
    int access = term->step->source;
    tw_array layout = tw_layout_of(p, access);
    bool single = p->one_lane || !layout.stride[p->last];
    long long along = term->offset[p->last];
    if (!single && along && layout.type != TW_BF16) { /* which is widened as fast as it could be spliced */
        int64_t offset[TW_AXES] = {term->offset[0], term->offset[1], term->offset[2]};
        offset[p->last] = 0;
        tw_text_add(p->text, "LOAD_SHIFTED(load_%s, ", element_name(layout.type));
        print_address(p, access, offset, 0);
        tw_text_add(p->text, ", %lld)", along);
        return;
    }
    if (!single)
        tw_text_add(p->text, "load_%s(", element_name(layout.type));
    else if (tw_type_size(layout.type) == 2)
        tw_text_add(p->text, "splat(tw_%s_decode(*(", tw_type_name(layout.type));
    else
        tw_text_add(p->text, "splat((*(");
    print_address(p, access, term->offset, 0);
    tw_text_add(p->text, single ? ")))" : ")");
}

static void print_random(const tw_cpu_printer *p, const tw_term *term) {
    const tw_domain *domain = &p->grid->program->domain;
    tw_text_add(p->text, "vec_random(clock, %d", term->step->node->id);
    for (int axis = 0; axis < 2; axis++) {
        long long offset = term->offset[axis];
        if (axis >= p->last)
            tw_text_add(p->text, ", 0");
        else if (domain->periodic[axis])
            tw_text_add(p->text, ", wrap(%c + %lld, %lld)", tw_loop_name(p, axis), offset,
                        (long long)domain->intervals[axis]);
        else
            tw_text_add(p->text, ", %c + %lld", tw_loop_name(p, axis), offset);
    }
    tw_text_add(p->text, ", k + %lld, %lld)", (long long)term->offset[p->last],
                domain->periodic[p->last] ? (long long)domain->intervals[p->last] : 0);
}

/* Conditions are masks, and become 1 or 0 only where they are used as numbers. */
static void print_operand(const tw_cpu_printer *p, const tw_term *term, bool as_mask) {
    bool uniform = tw_is_uniform(term->step->node), is_mask = !uniform && tw_op_is_logical(term->step->node->op);
    bool converts = as_mask != is_mask;
    if (converts) tw_text_add(p->text, as_mask ? "is_unequal(" : "where(");
    if (uniform)
        tw_text_add(p->text, p->rereads_uniforms ? "splat((real)uniforms[%d])" : "s%d", term->step->source);
    else
        tw_text_add(p->text, "v%d", term->number);
    if (converts) tw_text_add(p->text, as_mask ? ", splat(0))" : ", splat(1), splat(0))");
}

static void print_operation(const tw_cpu_printer *p, const tw_term *term) {
    int op = term->step->node->op, count = term->step->node->count;
    static const char *const own_names[TW_OPS] = {[TW_FMA] = "fused",      [TW_WHERE] = "where",
                                                  [TW_LESS] = "is_less",   [TW_LESS_EQUAL] = "is_less_or_equal",
                                                  [TW_EQUAL] = "is_equal", [TW_NOT_EQUAL] = "is_unequal"};
    const char *name = own_names[op] ? own_names[op] : tw_ops[op].name;
    bool is_call = name[0] >= 'a' && name[0] <= 'z', takes_masks = op == TW_AND || op == TW_OR || op == TW_NOT;
    if (is_call)
        tw_text_add(p->text, own_names[op] ? "%s(" : "vec_%s(", name);
    else if (count == 1)
        tw_text_add(p->text, "%s", name);
    for (int i = 0; i < count; i++) {
        if (i) tw_text_add(p->text, is_call ? ", " : " %s ", name);
        print_operand(p, term->args[i], takes_masks || (op == TW_WHERE && !i));
    }
    if (is_call) tw_text_add(p->text, ")");
}

static void print_lookup(const tw_cpu_printer *p, const tw_term *term) {
    tw_text_add(p->text, "look_up(uniforms + %d, ", term->args[0]->step->source);
    print_operand(p, term->args[1], false);
    tw_text_add(p->text, ")");
}

/* A choice between the two sides of a comparison is one instruction on x86, with the same bits. */
static bool chooses_extreme(const tw_term *term) {
    const tw_node *node = term->step->node, *test = node->args[0];
    if (node->op != TW_WHERE || test->op != TW_LESS) return false;
    return (node->args[1] == test->args[0] && node->args[2] == test->args[1]) ||
           (node->args[1] == test->args[1] && node->args[2] == test->args[0]);
}

static void print_choice_of_extreme(const tw_cpu_printer *p, const tw_term *term) {
    const tw_node *node = term->step->node;
    tw_text_add(p->text, node->args[1] == node->args[0]->args[0] ? "first_if_less(" : "first_if_greater(");
    print_operand(p, term->args[1], false);
    tw_text_add(p->text, ", ");
    print_operand(p, term->args[2], false);
    tw_text_add(p->text, ")");
}

static void print_term(const tw_cpu_printer *p, const tw_term *term) {
    int op = term->step->node->op;
    tw_text_add(p->text, "                %s v%d = ", tw_op_is_logical(op) ? "truth" : "vec", term->number);
    if (term->leader)
        tw_text_add(p->text, "SPLICE(before%d, v%d, LANES - %d)", term->leader->number, term->leader->number,
                    term->behind);
    else if (op == TW_LOAD)
        print_load(p, term);
    else if (op == TW_RANDOM)
        print_random(p, term);
    else if (op == TW_LOOKUP)
        print_lookup(p, term);
    else if (chooses_extreme(term))
        print_choice_of_extreme(p, term);
    else
        print_operation(p, term);
    tw_text_add(p->text, ";\n");
    if (op == TW_LOAD && term->uses > 1 && !p->one_lane)
        tw_text_add(p->text, "                HOLD(v%d);\n", term->number);
}

static void print_extreme(const tw_cpu_printer *p, const tw_term *value, bool is_inside) {
    tw_text_add(p->text, "                keep_greatest(&greatest, %s", p->task->reduction == TW_MINIMUM ? "-" : "");
    print_operand(p, value, false);
    tw_text_add(p->text, ", %s);\n", is_inside ? "ALL_LANES" : "lanes");
}

bool tw_print_row_test(const tw_cpu_printer *p, const tw_box *box, int first, int final) {
    int tests = 0;
    for (int axis = 0; axis < p->last; axis++) {
        long long lo = box->lo[axis] - shift_of_copy(p, first, axis);
        long long hi = box->hi[axis] - shift_of_copy(p, final, axis);
        if (box->lo[axis] > p->task->box.lo[axis])
            tw_text_add(p->text, "%s%c >= %lld", tests++ ? " && " : "", tw_loop_name(p, axis), lo);
        if (box->hi[axis] < p->task->box.hi[axis])
            tw_text_add(p->text, "%s%c < %lld", tests++ ? " && " : "", tw_loop_name(p, axis), hi);
    }
    tw_text_add(p->text, tests ? " ? " : "");
    return tests;
}

static void print_lanes(const tw_cpu_printer *p, const tw_store *store, int copy, bool is_inside) {
    if (is_inside || !store) {
        tw_text_add(p->text, is_inside ? "ALL_LANES" : "lanes");
        return;
    }
    tw_box box = tw_store_box(p->task, store);
    bool chooses = tw_print_row_test(p, &box, copy, copy);
    tw_text_add(p->text, "lanes");
    if (store->trim[p->last][0] || store->trim[p->last][1])
        tw_text_add(p->text, " & lanes_within(k, %lld, %lld)", (long long)box.lo[p->last], (long long)box.hi[p->last]);
    tw_text_add(p->text, chooses ? " : 0" : "");
}

static bool is_streamed(const tw_cpu_printer *p, int access) {
    return p->grid->program->buffers.items[p->task->accesses.items[access].buffer].is_streamed;
}

static void print_store(const tw_cpu_printer *p, int root, int copy, bool is_inside) {
    const tw_term *value = p->body->roots[copy * p->formula->root_count + root];
    const tw_store *store = p->task->stores.count ? &p->task->stores.items[root] : NULL;
    tw_type type = store ? tw_layout_of(p, store->access).type : p->grid->program->type;
    bool streams = store && is_streamed(p, store->access);
    tw_text_add(p->text, streams ? "                if (base%d) " : "                ", store ? store->access : 0);
    tw_text_add(p->text, p->one_lane ? "*(" : "%s_%s(", streams ? "stream" : "store", element_name(type));
    if (store)
        print_address(p, store->access, store->offset, copy);
    else
        tw_text_add(p->text, "(real *)block + (%s & %d) * %d + (k & %d)", p->last ? "j" : "0", TW_BLOCK_ROWS - 1,
                    TW_BLOCK_WIDTH, TW_BLOCK_WIDTH - 1);
    if (p->one_lane)
        tw_text_add(p->text, tw_type_size(type) == 2 ? ") = tw_%s_encode(" : ") = (", tw_type_name(type));
    else
        tw_text_add(p->text, ", ");
    print_operand(p, value, false);
    tw_text_add(p->text, p->one_lane ? "[0]" : ", ");
    if (!p->one_lane) print_lanes(p, store, copy, is_inside);
    tw_text_add(p->text, ");\n");
    if (!store || !store->watched) return;
    tw_text_add(p->text, "                watched%d = watch(watched%d, ", (copy + root) % WATCHES,
                (copy + root) % WATCHES);
    print_operand(p, value, false);
    tw_text_add(p->text, "%s, ", type == TW_F16 ? " * 5.2e33f /* overflows where f16 does */" : "");
    print_lanes(p, store, copy, is_inside);
    tw_text_add(p->text, ");\n");
}

/* Stores retire in order, so one that misses the L1 cache holds up the rest: written arrays are prefetched. In 3-D
 * the leading plane of every array misses too, so all are. */
static void print_near_prefetches(const tw_cpu_printer *p, int copy) {
    enum { BYTES_AHEAD = 384 };
    for (int i = 0; i < p->task->accesses.count; i++) {
        const tw_access *access = &p->task->accesses.items[i];
        tw_array layout = tw_layout_of(p, i);
        if (!layout.stride[0] || !layout.stride[p->last] || (access->reads && p->last < 2)) continue;
        if (access->writes && is_streamed(p, i)) continue;
        int64_t offset[TW_AXES] = {access->hi[0]};
        offset[p->last] = BYTES_AHEAD / (int64_t)tw_type_size(layout.type);
        tw_text_add(p->text, "                __builtin_prefetch(");
        print_address(p, i, offset, copy);
        tw_text_add(p->text, ", %d);\n", access->writes);
    }
}

/* A segment is too short for the hardware to learn a stream, so the rows that the next block adds are prefetched. */
static void print_row_prefetches(const tw_cpu_printer *p) {
    TW_EACH (use, p->prefetches->planes) {
        if (use->writes && is_streamed(p, use->access)) continue;
        for (int row = 0; row < p->body->rows; row++) {
            tw_text_add(p->text, "                __builtin_prefetch(");
            print_address(p, use->access, (int64_t[TW_AXES]){use->plane, use->last_row + 1 + row}, 0);
            tw_text_add(p->text, ", %d);\n", use->writes);
        }
    }
}

/* A tile is too small for the hardware to learn a stream from memory. So the points of the strip's next tile are
 * fetched to the outer caches, long before they are needed. */
static void print_prefetches(const tw_cpu_printer *p, int copy) {
    static const int64_t next_tile[TW_AXES] = {512, 4, 2}; /* along the first axis, by the grid's rank */
    if (!p->prefetches->segment)
        print_near_prefetches(p, copy);
    else if (!copy)
        print_row_prefetches(p);
    TW_EACH (access, p->task->accesses) {
        if (access->writes || !is_streamed(p, (int)(access - p->task->accesses.items))) continue;
        tw_text_add(p->text, "                __builtin_prefetch(");
        print_address(p, (int)(access - p->task->accesses.items),
                      (int64_t[TW_AXES]){access->hi[0] + next_tile[p->last]}, copy);
        tw_text_add(p->text, ", 0, 2);\n");
    }
}

/* Keeps each leader's vector for the next turn of the loop. */
static void print_handover(const tw_cpu_printer *p) {
    TW_EACH (term, p->body->terms)
        if ((*term)->leads) tw_text_add(p->text, "                before%d = v%d;\n", (*term)->number, (*term)->number);
}

void tw_print_body(const tw_cpu_printer *p, bool is_inside) {
    int copies = p->body->planes * p->body->rows;
    for (int copy = 0; copy < copies && p->prefetches; copy++) print_prefetches(p, copy);
    TW_EACH (term, p->body->terms) print_term(p, *term);
    for (int copy = 0; copy < copies; copy++)
        for (int root = 0; root < p->formula->root_count; root++)
            if (tw_finds_extreme(p->task))
                print_extreme(p, p->body->roots[copy], is_inside);
            else
                print_store(p, root, copy, is_inside);
    print_handover(p);
}

void tw_print_run_up(const tw_cpu_printer *p) {
    if (!p->body->run_up) return;
    TW_EACH (term, p->body->terms)
        if ((*term)->leads) tw_text_add(p->text, "        vec before%d = {0};\n", (*term)->number);
    tw_text_add(p->text,
                "        for (whole left = (%d + LANES - 1) & -LANES; left; left -= LANES) {\n"
                "                const whole k = (k_lo & -LANES) - left;\n",
                p->body->run_up);
    TW_EACH (term, p->body->terms)
        if ((*term)->warms_up) print_term(p, *term);
    print_handover(p);
    tw_text_add(p->text, "        }\n");
}
