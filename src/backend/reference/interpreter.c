/* The interpreter, which defines the right bits. It evaluates a formula one instruction at a time over a run of
 * points in a row. Registers are doubles. For f32, every result is rounded to float, which for + - * / and sqrt
 * gives exactly the float operation's result, since a double has more than twice the digits. */
#include "backend/reference/interpreter.h"

#include <math.h>

#include "base/host.h"
#include "base/philox.h"
#include "ir/lists.h"

enum { WIDEST = 256, NARROWEST = 4, USUAL_REGISTERS = 1 << 16 };

typedef struct machine {
    const tw_grid *grid;
    const tw_call *call;
    const tw_formula *formula;
    double *registers;
    bool single;
    int last; /* axis */
    tw_row_piece piece;
} machine;

size_t tw_interpreter_registers(const tw_program *program) {
    int64_t longest = 1;
    TW_EACH (task, program->tasks)
        for (int variant = 0; variant < TW_VARIANTS; variant++)
            longest = tw_max(longest, (*task)->formulas[variant].count);
    return (size_t)tw_min(longest * WIDEST, tw_max(USUAL_REGISTERS, longest * NARROWEST));
}

/* Draws for `count` points of a row, from the index `first`. */
TW_SIMD_CLONES static void draw_run(const machine *m, int stream, const int64_t row[2], int64_t first, double *out,
                                    int64_t count) {
    int64_t seed = m->call->clock[0], step = m->call->clock[1], i = row[0], j = row[1];
    unsigned long bits[WIDEST];
    for (int64_t p = 0; p < count; p++) bits[p] = tw_random_bits(seed, step, stream, i, j, first + p);
    for (int64_t p = 0; p < count; p++) out[p] = m->single ? tw_random_f32(bits[p]) : tw_random_f64(bits[p]);
}

static void draw(const machine *m, const tw_node *node, double *out, int64_t count) {
    const tw_domain *domain = &m->grid->program->domain;
    int64_t row[2] = {0};
    for (int axis = 0; axis < m->last && axis < TW_COUNT(row); axis++) {
        row[axis] = m->piece.index[axis] + node->offset[axis];
        if (domain->periodic[axis]) row[axis] = tw_wrap(row[axis], domain->intervals[axis]);
    }
    for (int64_t done = 0, run = count; done < count; done += run) {
        int64_t first = m->piece.index[m->last] + node->offset[m->last] + done;
        if (domain->periodic[m->last]) {
            first = tw_wrap(first, domain->intervals[m->last]);
            run = tw_min(count - done, domain->intervals[m->last] - first);
        }
        draw_run(m, node->id, row, first, out + done, run);
    }
}

static void mark_region(const machine *m, const tw_box *region, double *out, int64_t count) {
    const int64_t *index = m->piece.index;
    for (int64_t p = 0; p < count; p++) out[p] = 0;
    for (int axis = 0; axis < m->last; axis++)
        if (index[axis] < region->lo[axis] || index[axis] >= region->hi[axis]) return;
    int64_t end = tw_min(region->hi[m->last], index[m->last] + count);
    for (int64_t i = tw_max(region->lo[m->last], index[m->last]); i < end; i++) out[i - index[m->last]] = 1;
}

static void evaluate_leaf(const machine *m, const tw_instruction *step, double *out, int64_t count) {
    const tw_node *node = step->node;
    const int64_t *index = m->piece.index;
    if (tw_is_uniform(node)) {
        out[0] = m->call->uniforms[step->source];
    } else if (node->op == TW_LOAD) {
        const tw_array *array = &m->grid->storage[m->call->storage[step->source]].array;
        int64_t at[TW_AXES] = {index[0] + node->offset[0], index[1] + node->offset[1], index[2] + node->offset[2]};
        tw_decode(array->type, tw_array_at(array, at), out, count);
    } else if (node->op == TW_INDEX) {
        for (int64_t p = 0; p < count; p++) out[p] = (double)(index[node->id] + node->offset[node->id] + p);
    } else if (node->op == TW_RANDOM) {
        draw(m, node, out, count);
    } else {
        mark_region(m, node->payload, out, count);
    }
}

/* Both values are read whatever the condition, so a loop of these needs no branch. */
static inline double choose(bool condition, double if_true, double if_false) {
    return condition ? if_true : if_false;
}

/* The common operations are spelt out so that their loops vectorise. */
TW_SIMD_CLONES static void evaluate_op(tw_op op, bool single, double *restrict out, const double *a, const double *b,
                                       const double *c, int64_t count) {
    if (op == TW_ADD)
        for (int64_t p = 0; p < count; p++) out[p] = a[p] + b[p];
    else if (op == TW_SUBTRACT)
        for (int64_t p = 0; p < count; p++) out[p] = a[p] - b[p];
    else if (op == TW_MULTIPLY)
        for (int64_t p = 0; p < count; p++) out[p] = a[p] * b[p];
    else if (op == TW_DIVIDE)
        for (int64_t p = 0; p < count; p++) out[p] = a[p] / b[p];
    else if (op == TW_SQRT)
        for (int64_t p = 0; p < count; p++) out[p] = sqrt(a[p]);
    else if (op == TW_ABS)
        for (int64_t p = 0; p < count; p++) out[p] = fabs(a[p]);
    else if (op == TW_NEGATE)
        for (int64_t p = 0; p < count; p++) out[p] = -a[p];
    else if (op == TW_WHERE)
        for (int64_t p = 0; p < count; p++) out[p] = choose(a[p] != 0, b[p], c[p]);
    else if (op == TW_AND)
        for (int64_t p = 0; p < count; p++) out[p] = choose((a[p] != 0) & (b[p] != 0), 1, 0);
    else if (op == TW_MIN)
        for (int64_t p = 0; p < count; p++) out[p] = choose(isless(a[p], b[p]) | (a[p] != a[p]), a[p], b[p]);
    else if (op == TW_MAX)
        for (int64_t p = 0; p < count; p++) out[p] = choose(isless(b[p], a[p]) | (a[p] != a[p]), a[p], b[p]);
    else if (op == TW_EQUAL)
        for (int64_t p = 0; p < count; p++) out[p] = choose(a[p] == b[p], 1, 0);
    else if (op == TW_LESS)
        for (int64_t p = 0; p < count; p++) out[p] = choose(isless(a[p], b[p]), 1, 0);
    else if (op == TW_LESS_EQUAL)
        for (int64_t p = 0; p < count; p++) out[p] = choose(islessequal(a[p], b[p]), 1, 0);
    else if (op == TW_FMA && single)
        for (int64_t p = 0; p < count; p++) out[p] = fmaf((float)a[p], (float)b[p], (float)c[p]);
    else if (op == TW_FMA)
        for (int64_t p = 0; p < count; p++) out[p] = fma(a[p], b[p], c[p]);
    else
        for (int64_t p = 0; p < count; p++) out[p] = tw_op_apply(op, a[p], b[p], c[p]);
}

TW_SIMD_CLONES static void round_to_single(double *values, int64_t count) {
    for (int64_t p = 0; p < count; p++) values[p] = (float)values[p];
}

/* In double, a field that was set to 0.1 in f32 would not equal 0.1. */
static bool compares_single_field(const machine *m, const tw_node *node) {
    if (node->op < TW_LESS || node->op > TW_NOT_EQUAL || m->grid->program->type == TW_F64) return false;
    return node->args[0]->op == TW_LOAD || node->args[1]->op == TW_LOAD;
}

static void read_list(const machine *m, const tw_instruction *step, double *out, const double *argument,
                      int64_t count) {
    const double *entries = m->call->uniforms + m->formula->code[step->args[0]].source;
    for (int64_t p = 0; p < count; p++)
        out[p] = step->node->op == TW_LOOKUP ? entries[(int64_t)argument[p]]
                                             : tw_list_apply(TW_ROW, step->node->args[0], argument[p]);
}

static void evaluate(const machine *m, int i) {
    const tw_instruction *step = &m->formula->code[i];
    const tw_node *node = step->node;
    int64_t width = m->piece.width, count = node->traits >> m->last & 1 ? m->piece.count : 1;
    double *out = m->registers + i * width;
    const double *a = m->registers + step->args[0] * width, *b = m->registers + step->args[1] * width;
    if (tw_is_uniform(node) || !node->count)
        evaluate_leaf(m, step, out, count);
    else if (tw_op_reads_list(node->op))
        read_list(m, step, out, b, count);
    else if (compares_single_field(m, node))
        for (int64_t p = 0; p < count; p++) out[p] = tw_op_apply(node->op, (float)a[p], (float)b[p], 0);
    else
        evaluate_op(node->op, m->single, out, a, b, m->registers + step->args[2] * width, count);
    if (m->single) round_to_single(out, count);
    for (int64_t p = count; p < m->piece.count; p++) out[p] = out[0];
}

/* Rows are the inner loop, so an instruction that does not vary from row to row is evaluated once for each column of
 * pieces. */
void tw_interpret(const tw_grid *grid, double *registers, const tw_call *call, int variant, const tw_box *box,
                  void (*take)(void *context, const tw_row_piece *piece), void *context) {
    const tw_formula *formula = &call->task->formulas[variant];
    int rank = grid->program->domain.rank, last = rank - 1;
    int64_t width = tw_min(WIDEST, tw_max(NARROWEST, USUAL_REGISTERS / tw_max(formula->count, 1)));
    machine m = {.grid = grid,
                 .call = call,
                 .formula = formula,
                 .registers = registers,
                 .single = !call->task->exact && grid->program->type == TW_F32,
                 .last = last,
                 .piece = {.width = width, .registers = registers}};
    for (int64_t column = box->lo[last]; column < box->hi[last]; column += width) {
        m.piece.count = tw_min(width, box->hi[last] - column);
        for (int64_t row = 0, rows = tw_box_rows(box, rank); row < rows; row++) {
            tw_box_row_start(box, rank, row, m.piece.index);
            m.piece.index[last] = column;
            /* These are the axes along which this row differs from the one before. */
            unsigned moved = last == 2 && m.piece.index[1] > box->lo[1] ? 2 : (1U << last) - 1;
            for (int i = 0; i < formula->count; i++)
                if (!row || formula->code[i].node->traits & moved) evaluate(&m, i);
            take(context, &m.piece);
        }
    }
}

typedef struct storing {
    const tw_worker *worker;
    const tw_call *call;
    const tw_formula *formula;
    bool finite;
} storing;

static void store_piece(void *context, const tw_row_piece *piece) {
    storing *s = context;
    const tw_task *task = s->call->task;
    const tw_program *program = s->worker->grid->program;
    int last = program->domain.rank - 1;
    tw_box points;
    for (int axis = 0; axis < TW_AXES; axis++) {
        points.lo[axis] = piece->index[axis];
        points.hi[axis] = piece->index[axis] + (axis == last ? piece->count : 1);
    }
    for (int i = 0; i < task->stores.count; i++) {
        const tw_store *store = &task->stores.items[i];
        const tw_array *array = &s->worker->grid->storage[s->call->storage[store->access]].array;
        tw_box part = tw_store_part(task, store, points);
        if (tw_box_is_empty(&part)) continue;
        int64_t at[TW_AXES], count = part.hi[last] - part.lo[last], skipped = part.lo[last] - points.lo[last];
        for (int axis = 0; axis < TW_AXES; axis++) at[axis] = part.lo[axis] + store->offset[axis];
        tw_encode(array->type, piece->registers + s->formula->roots[i] * piece->width + skipped, tw_array_at(array, at),
                  count);
        double kept[WIDEST];
        if (store->watched) tw_decode(array->type, tw_array_at(array, at), kept, count);
        for (int64_t p = 0; p < count && store->watched; p++) s->finite &= isfinite(kept[p]) != 0;
    }
    if (task->stores.count) return;
    tw_type type = task->exact ? TW_F64 : program->type;
    char *to =
        (char *)s->worker->block + tw_block_place(program->domain.rank, piece->index) * (int64_t)tw_type_size(type);
    tw_encode(type, piece->registers + s->formula->roots[0] * piece->width, to, piece->count);
}

bool tw_interpreter_apply(const tw_worker *worker, const tw_call *call, int variant, const tw_box *box) {
    storing s = {worker, call, &call->task->formulas[variant], true};
    tw_interpret(worker->grid, worker->context, call, variant, box, store_piece, &s);
    return s.finite;
}
