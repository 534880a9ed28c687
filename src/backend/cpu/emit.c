/* Prints a C function for each formula. Strides are constants in it, and every number is an argument, so models that
 * differ only in their params, and the stages of a Runge-Kutta step, share their kernels. */
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/kernels.h"
#include "backend/worker.h"
#include "base/hash.h"

enum { WATCHES = 2 }; /* chains of additions that run side by side */

typedef struct printer {
    const tw_grid *grid;
    const tw_task *task;
    const tw_formula *formula;
    tw_text *text;
    bool named;    /* arrays bear the model's names; without them, equal kernels have equal text */
    bool one_lane; /* the box is one point wide along the rows */
    int last;
    int planes, rows; /* the body is copied for this many, along the two axes before the last */
    bool prefetches;
    bool interleaves; /* the copies, instruction by instruction */
} printer;

/* The last axis is k, and those before it j and i. */
static char loop_name(const printer *p, int axis) {
    return (char)('k' - p->last + axis);
}

static const char copy_names[] = "vwxy";

static bool needs_kernel(const tw_task *task, int variant) {
    if (task->exact || !task->formulas[variant].count || tw_box_is_empty(&task->box)) return false;
    return task->kind != TW_TASK_SAMPLE || !tw_samples_directly(task);
}

static tw_array layout_of(const printer *p, int access) {
    return tw_grid_layout(p->grid, &p->grid->program->buffers.items[p->task->accesses.items[access].buffer]);
}

/* Only ASCII letters and digits of a user's name reach the source, and the suffix keeps it from being a keyword. */
static void print_array(const printer *p, int access) {
    enum { LONGEST = 24 };
    const char *name = p->named ? p->grid->program->buffers.items[p->task->accesses.items[access].buffer].name : "";
    int length = (int)strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    tw_text_add(p->text, "%.*s_a%d", name[0] == '_' ? 0 : (int)tw_min(length, LONGEST), name, access);
}

static int64_t shift_of_copy(const printer *p, int copy, int axis) {
    return axis == p->last - 1 ? copy % p->rows : axis == p->last - 2 ? copy / p->rows : 0;
}

static void print_address(const printer *p, int access, const int64_t offset[TW_AXES], int copy) {
    tw_array layout = layout_of(p, access);
    int64_t distance = 0;
    for (int axis = 0; axis <= p->last; axis++)
        distance += (offset[axis] + shift_of_copy(p, copy, axis)) * layout.stride[axis];
    print_array(p, access);
    if (layout.stride[p->last]) tw_text_add(p->text, " + k");
    if (distance) tw_text_add(p->text, " %c %lld", distance < 0 ? '-' : '+', llabs(distance));
}

static const char *element_name(tw_type type) {
    return type == TW_BF16 || type == TW_F16 ? tw_type_name(type) : "real";
}

static void print_load(const printer *p, const tw_instruction *step, int copy) {
    tw_array layout = layout_of(p, step->source);
    bool single = p->one_lane || !layout.stride[p->last];
    long long along = step->node->offset[p->last];
    if (!single && along && tw_type_size(layout.type) > 2) {
        int64_t offset[TW_AXES] = {step->node->offset[0], step->node->offset[1], step->node->offset[2]};
        offset[p->last] = 0;
        tw_text_add(p->text, "LOAD_SHIFTED(");
        print_address(p, step->source, offset, copy);
        tw_text_add(p->text, ", %lld)", along);
        return;
    }
    if (!single)
        tw_text_add(p->text, "load_%s(", element_name(layout.type));
    else if (tw_type_size(layout.type) == 2)
        tw_text_add(p->text, "splat(tw_%s_decode(*(", tw_type_name(layout.type));
    else
        tw_text_add(p->text, "splat((*(");
    print_address(p, step->source, step->node->offset, copy);
    tw_text_add(p->text, single ? ")))" : ")");
}

static void print_random(const printer *p, const tw_node *node, int copy) {
    const tw_domain *domain = &p->grid->program->domain;
    tw_text_add(p->text, "vec_random(clock, %d", node->id);
    for (int axis = 0; axis < 2; axis++) {
        long long offset = node->offset[axis] + shift_of_copy(p, copy, axis);
        if (axis >= p->last)
            tw_text_add(p->text, ", 0");
        else if (domain->periodic[axis])
            tw_text_add(p->text, ", wrap(%c + %lld, %lld)", loop_name(p, axis), offset,
                        (long long)domain->intervals[axis]);
        else
            tw_text_add(p->text, ", %c + %lld", loop_name(p, axis), offset);
    }
    tw_text_add(p->text, ", k + %lld, %lld)", (long long)node->offset[p->last],
                domain->periodic[p->last] ? (long long)domain->intervals[p->last] : 0);
}

/* Conditions are masks, and become 1 or 0 only where they are used as numbers. */
static void print_operand(const printer *p, int instruction, int copy, bool as_mask) {
    const tw_instruction *step = &p->formula->code[instruction];
    bool uniform = tw_is_uniform(step->node), is_mask = !uniform && tw_op_is_logical(step->node->op);
    tw_text_add(p->text, as_mask == is_mask ? "" : as_mask ? "is_unequal(" : "where(");
    if (uniform)
        tw_text_add(p->text, "s%d", step->source);
    else
        tw_text_add(p->text, "%c%d", copy_names[copy], instruction);
    tw_text_add(p->text, as_mask == is_mask ? "" : as_mask ? ", splat(0))" : ", splat(1), splat(0))");
}

static void print_operation(const printer *p, const tw_instruction *step, int copy) {
    int op = step->node->op, count = step->node->count;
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
        print_operand(p, step->args[i], copy, takes_masks || (op == TW_WHERE && !i));
    }
    if (is_call) tw_text_add(p->text, op >= TW_LOG10 && count == 1 ? ", splat(0))" : ")");
}

static void print_extreme(const printer *p, int copy, const char *lanes) {
    tw_text_add(p->text, "keep_greatest(&greatest, %s", p->task->reduction == TW_MINIMUM ? "-" : "");
    print_operand(p, p->formula->roots[0], copy, false);
    tw_text_add(p->text, ", %s);\n", lanes);
}

static void print_store(const printer *p, int root, int copy, const char *lanes) {
    const tw_store *store = p->task->stores.count ? &p->task->stores.items[root] : NULL;
    tw_type type = store ? layout_of(p, store->access).type : p->grid->program->type;
    tw_text_add(p->text, p->one_lane ? "*(" : "store_%s(", element_name(type));
    if (store)
        print_address(p, store->access, store->offset, copy);
    else
        tw_text_add(p->text, "(real *)block + (%s & %d) * %d + (k & %d)", p->last ? "j" : "0", TW_BLOCK_ROWS - 1,
                    TW_BLOCK_WIDTH, TW_BLOCK_WIDTH - 1);
    tw_text_add(p->text,
                !p->one_lane              ? ", "
                : tw_type_size(type) == 2 ? ") = tw_%s_encode("
                                          : ") = (",
                tw_type_name(type));
    print_operand(p, p->formula->roots[root], copy, false);
    tw_text_add(p->text, p->one_lane ? "[0]);\n" : ", %s);\n", lanes);
    if (!store || !store->watched) return;
    tw_text_add(p->text, "                watched%d = watch(watched%d, ", copy % WATCHES, copy % WATCHES);
    print_operand(p, p->formula->roots[root], copy, false);
    tw_text_add(p->text, "%s, %s);\n", type == TW_F16 ? " * 5.2e33f /* overflows where f16 does */" : "",
                p->one_lane ? "ALL_LANES" : lanes);
}

/* Stores leave the core in order, so one that misses the first cache holds up the rest. In 3-D the leading plane of
 * every array misses it too. */
static void print_prefetches(const printer *p, int copy) {
    enum { BYTES_AHEAD = 128 };
    for (int i = 0; i < p->task->accesses.count; i++) {
        const tw_access *access = &p->task->accesses.items[i];
        tw_array layout = layout_of(p, i);
        if (!layout.stride[0] || !layout.stride[p->last] || (access->reads && p->last < 2)) continue;
        int64_t offset[TW_AXES] = {access->hi[0]};
        offset[p->last] = BYTES_AHEAD / (int64_t)tw_type_size(layout.type);
        tw_text_add(p->text, "                __builtin_prefetch(");
        print_address(p, i, offset, copy);
        tw_text_add(p->text, ", %d);\n", access->writes);
    }
}

/* All loads come before any store, so the compiler shares them between rows, and updates in place are safe. */
static void print_body(const printer *p, const char *lanes) {
    int copies = p->planes * p->rows;
    for (int copy = 0; copy < copies && p->prefetches; copy++) print_prefetches(p, copy);
    for (int place = 0; place < copies * p->formula->count; place++) {
        int copy = p->interleaves ? place % copies : place / p->formula->count;
        int i = p->interleaves ? place / copies : place % p->formula->count;
        const tw_instruction *step = &p->formula->code[i];
        if (tw_is_uniform(step->node)) continue;
        tw_text_add(p->text, "                %s %c%d = ", tw_op_is_logical(step->node->op) ? "truth" : "vec",
                    copy_names[copy], i);
        if (step->node->op == TW_LOAD)
            print_load(p, step, copy);
        else if (step->node->op == TW_RANDOM)
            print_random(p, step->node, copy);
        else
            print_operation(p, step, copy);
        tw_text_add(p->text, ";\n");
    }
    for (int copy = 0; copy < copies; copy++)
        for (int root = 0; root < p->formula->root_count; root++) {
            tw_text_add(p->text, "                ");
            if (tw_finds_extreme(p->task))
                print_extreme(p, copy, lanes);
            else
                print_store(p, root, copy, lanes);
        }
}

static void print_row_pointers(const printer *p) {
    for (int access = 0; access < p->task->accesses.count; access++) {
        tw_array layout = layout_of(p, access);
        const char *element = tw_type_size(layout.type) == 2 ? "half" : "real";
        tw_text_add(p->text, "        %s *const ", element);
        print_array(p, access);
        tw_text_add(p->text, " = (%s *)base%d", element, access);
        for (int axis = 0; axis < p->last; axis++)
            if (layout.stride[axis])
                tw_text_add(p->text, " + %c * %lld", loop_name(p, axis), (long long)layout.stride[axis]);
        tw_text_add(p->text, ";\n");
    }
}

/* Vectors are aligned in the grid. One that sticks out of the box is computed whole and stored in part, so every
 * point gets the same arithmetic. A short body is printed twice, to keep the test for that out of the inner loop. */
static void print_row(const printer *p, bool twice) {
    print_row_pointers(p);
    tw_text_add(p->text, p->one_lane ? "        for (whole k = k_lo; k < k_hi; k++) {\n"
                                     : "        for (whole k = k_lo & -LANES; k < k_hi; k += LANES) {\n");
    if (twice) {
        tw_text_add(p->text, "            if (k >= k_lo) for (; k + LANES <= k_hi; k += LANES) {\n");
        print_body(p, "ALL_LANES");
        tw_text_add(p->text, "            }\n");
    }
    tw_text_add(p->text, "            if (k < k_hi) {\n%s",
                p->one_lane ? "" : "                const edge lanes = edge_of(k, k_lo, k_hi);\n");
    print_body(p, "lanes");
    tw_text_add(p->text, "            }\n        }\n");
}

/* Whole blocks of planes and rows, and then one row at a time of what they leave. */
static void print_loops(const printer *p, bool twice) {
    if (p->last == 2) tw_text_add(p->text, "    const whole i_end = i_hi - (i_hi - i_lo) %% %d;\n", p->planes);
    if (p->last) tw_text_add(p->text, "    const whole j_end = j_hi - (j_hi - j_lo) %% %d;\n", p->rows);
    if (p->last == 2) tw_text_add(p->text, "    for (whole i = i_lo; i < i_end; i += %d)\n", p->planes);
    tw_text_add(p->text, p->last ? "    for (whole j = j_lo; j < j_end; j += %d) {\n" : "    {\n", p->rows);
    print_row(p, twice);
    tw_text_add(p->text, "    }\n");
    if (p->planes * p->rows == 1) return;
    printer single = *p;
    single.planes = single.rows = 1, single.prefetches = false;
    tw_text_add(p->text, p->last == 2 ? "    for (whole i = i_lo; i < i_hi; i++)\n"
                                        "    for (whole j = i < i_end ? j_end : j_lo; j < j_hi; j++) {\n"
                                      : "    for (whole j = j_end; j < j_hi; j++) {\n");
    print_row(&single, false);
    tw_text_add(p->text, "    }\n");
}

static bool reaches_along(const printer *p, int axis) {
    bool reaches = false;
    TW_EACH (access, p->task->accesses) reaches |= axis >= 0 && access->hi[axis] > access->lo[axis];
    return reaches;
}

/* Neighbouring rows and planes share their loads. That pays while the copies fit in registers and compile quickly.
 * A formula that is mostly one long chain, as polynomials are, would wait on itself, so its copies take turns. */
static void shape_hot_loop(printer *p) {
    int copies = p->formula->count <= 40 ? 4 : p->formula->count <= 100 ? 2 : 1;
    if (reaches_along(p, p->last - 2)) p->planes = (int)tw_min(copies, 2);
    if (reaches_along(p, p->last - 1)) p->rows = copies / p->planes;
    p->prefetches = true;
    int count = 0;
    for (int i = 0; i < p->formula->count; i++) count += !tw_is_uniform(p->formula->code[i].node);
    p->interleaves = p->last && count > 40 && count <= 300 && count < 5 * p->formula->depth;
    if (p->interleaves) p->planes = 1, p->rows = count <= 160 ? 4 : 2;
}

static void print_kernel(printer *p, int variant) {
    enum { LONGEST_PRINTED_TWICE = 160 };
    bool is_hot = variant == TW_PLAIN && !p->one_lane && !p->task->on_wall;
    if (is_hot && (p->task->stores.count || tw_finds_extreme(p->task))) shape_hot_loop(p);
    tw_text_add(p->text, "(const whole *box, char *const *arrays, const double *uniforms, const whole *clock, "
                         "void *block) {\n");
    for (int axis = 0; axis <= p->last; axis++)
        tw_text_add(p->text, "    const whole %c_lo = box[%d], %c_hi = box[%d];\n", loop_name(p, axis), axis,
                    loop_name(p, axis), TW_AXES + axis);
    for (int access = 0; access < p->task->accesses.count; access++)
        tw_text_add(p->text, "    char *const base%d = arrays[%d];\n", access, access);
    for (const tw_instruction *step = p->formula->code; step < p->formula->code + p->formula->count; step++)
        if (tw_is_uniform(step->node))
            tw_text_add(p->text, "    const vec s%d = splat((real)uniforms[%d]);\n", step->source, step->source);
    bool watches = false;
    TW_EACH (store, p->task->stores) watches |= store->watched;
    if (watches) tw_text_add(p->text, "    vec watched0 = {0}, watched1 = {0};\n");
    if (tw_finds_extreme(p->task)) tw_text_add(p->text, "    extreme greatest = *(extreme *)block;\n");

    print_loops(p, is_hot && p->formula->count <= LONGEST_PRINTED_TWICE);

    if (tw_finds_extreme(p->task)) tw_text_add(p->text, "    save_extreme(block, greatest);\n");
    tw_text_add(p->text, "    return %s;\n}\n", watches ? "all_finite(watched0 + watched1)" : "1");
}

/* The number of the kernel for this formula, which is printed unless an equal one already was. */
static int add_kernel(printer p, int variant, tw_text *source, uint64_t *hashes, int *count) {
    tw_text nameless = {0};
    p.text = &nameless;
    print_kernel(&p, variant);
    source->failed |= nameless.failed;
    uint64_t hash = tw_hash(0, nameless.data, nameless.length);
    free(nameless.data);
    for (int number = 0; number < *count; number++)
        if (hashes[number] == hash) return number;
    p.text = source, p.named = true;
    tw_text_add(source, "\n/* %s%s */\nint kernel_%d", p.task->label,
                variant == TW_PATCH ? ", at its special points" : "", *count);
    print_kernel(&p, variant);
    hashes[*count] = hash;
    return (*count)++;
}

tw_status tw_emit_c(const tw_grid *grid, tw_text *source, int *kernel_numbers, tw_error *error) {
    const tw_program *program = grid->program;
    uint64_t *hashes = calloc((size_t)program->tasks.count * TW_VARIANTS + 1, sizeof *hashes);
    if (!hashes) return tw_fail_memory(error);
    tw_text_add(
        source,
        "/* Generated by Tilewave. Compile with -O2 -march=native -ffp-contract=off. */\n#define REAL_BITS %d\n\n%s",
        8 * (int)tw_type_size(program->type), tw_kernel_prelude);
    int count = 0, last = program->domain.rank - 1;
    TW_EACH (each, program->tasks)
        for (int variant = 0; variant < TW_VARIANTS; variant++) {
            const tw_task *task = *each;
            bool one_lane = task->kind == TW_TASK_SAMPLE || (task->on_wall && task->axis == last);
            printer p = {grid, task, &task->formulas[variant], NULL, false, one_lane, last, 1, 1};
            int number = needs_kernel(task, variant) ? add_kernel(p, variant, source, hashes, &count) : -1;
            if (kernel_numbers) kernel_numbers[task->index * TW_VARIANTS + variant] = number;
        }
    free(hashes);
    return source->failed ? tw_fail_memory(error) : TW_OK;
}
