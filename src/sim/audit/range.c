/* Numbers beyond the range of a precision below f64: whole fields, the factors that kernels are given, and products of
 * fields. A small number that is only added to others, as the tail of a Gaussian is, does no harm and is left alone. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/reference/interpreter.h"
#include "exec/execute.h"
#include "sim/audit/audit.h"

static const struct {
    int digits; /* binary, after the point */
    double least_gap;
    const char *hint;
} formats[] = {
    [TW_F64] = {52, DBL_MIN, ""},
    [TW_F32] = {23, FLT_MIN, "; f32 holds values up to 3e38, and `set precision = f64` holds more"},
    [TW_BF16] = {7, FLT_MIN, "; bf16 holds values up to 3e38, and `set precision = f64` holds more"},
    [TW_F16] = {10, 0x1p-24, "; f16 holds values up to 65504, and `set precision = f32` holds more"},
};

static const char advice[] = "write `set precision = f64`, or choose units that bring the numbers nearer 1";

/* A field that is not this many least gaps in size has under three digits. */
static const double fewest_gaps = 512;

double tw_gap_at(tw_type type, double size) {
    return fmax(formats[type].least_gap, size > 0 ? ldexp(1, ilogb(size) - formats[type].digits) : 0);
}

const char *tw_range_hint(const tw_simulation *sim) {
    return formats[sim->scheme->precision].hint;
}

/* "f32", or "the f32 arithmetic of f16". */
static const char *arithmetic_name(const tw_simulation *sim) {
    if (sim->scheme->precision == TW_F32) return "f32";
    return sim->scheme->precision == TW_F16 ? "the f32 arithmetic of f16" : "the f32 arithmetic of bf16";
}

static const char *fate_of(double size) {
    return size < 1 ? "is flushed to zero in" : "overflows";
}

static bool is_beyond_single(double size) {
    return (size > 0 && size < FLT_MIN) || (size > FLT_MAX && isfinite(size));
}

static double size_of(const tw_simulation *sim, int variable) {
    const tw_carried *home = &sim->scheme->variables[variable];
    const tw_field_history *history = &sim->audit->fields[variable];
    return home->value < 0 ? fabs(sim->exec->slots[home->slot]) : tw_greatest_size(history->low, history->high);
}

/* ---- Whole fields ---- */

static tw_status require_field_in_range(tw_simulation *sim, const tw_variable *field, tw_error *error) {
    const tw_routine *intended = sim->scheme->audits->fields[field->term->id].intended;
    double least = fewest_gaps * formats[sim->scheme->precision].least_gap, size = 0;
    if (!intended || size_of(sim, field->term->id) >= least) return TW_OK;
    TW_TRY(tw_evaluate(sim->exec, intended, &size, error));
    if (!(size > 0 && size < least)) return TW_OK;
    return tw_fail_at(sim->compiled, error, TW_INPUT, field->at,
                      "'%s' is at most %.3g, and %s flushes so small a field to zero or keeps few of its digits: %s",
                      field->name, size, tw_type_name(sim->scheme->precision), advice);
}

static bool varies_faintly(const tw_simulation *sim, const tw_field_history *history) {
    double gap = tw_gap_at(sim->scheme->precision, tw_greatest_size(history->low, history->high));
    return history->high - history->low < (sim->scheme->precision == TW_F32 ? 256 : 8) * gap;
}

static tw_status find_faint_range(tw_simulation *sim, const tw_variable *field, tw_error *error) {
    const tw_routine *spread = sim->scheme->audits->fields[field->term->id].spread;
    tw_field_history *history = &sim->audit->fields[field->term->id];
    double exact[2] = {0};
    if (!spread || !varies_faintly(sim, history)) return TW_OK;
    TW_TRY(tw_evaluate(sim->exec, spread, exact, error));
    bool is_constant = exact[1] - exact[0] <= 1e-12 * tw_greatest_size(exact[0], exact[1]);
    history->faint_range = is_constant ? 0 : exact[1] - exact[0];
    return TW_OK;
}

/* A faint pattern matters only if nothing larger has happened to the field since. */
static tw_status require_visible_variation(const tw_simulation *sim, const tw_variable *field, tw_error *error) {
    const tw_field_history *history = &sim->audit->fields[field->term->id];
    if (history->faint_range == 0 || !varies_faintly(sim, history)) return TW_OK;
    double size = size_of(sim, field->term->id);
    return tw_fail_at(sim->compiled, error, TW_DIVERGED, field->at,
                      "rounding to %s swallows the variation of '%s', which is %.2g where its values are %.2g apart. "
                      "Write `set precision = f64`, or let the field be the departure from its background of %.6g",
                      tw_type_name(sim->scheme->precision), field->name, history->faint_range,
                      tw_gap_at(sim->scheme->precision, size), history->latest.mean);
}

/* ---- Factors ---- */

static bool is_known_at_start(const tw_simulation *sim, const tw_node *node) {
    if (!(node->traits & TW_UNSTEADY)) return true;
    if (node->op != TW_SLOT) return false;
    bool is_scalar = node->id >= TW_FIXED_SLOTS && node->id < sim->scheme->state_slots;
    return node->id == TW_SLOT_DT || (is_scalar && sim->exec->slots[node->id] != 0);
}

/* The size of a uniform value, with 1 for each factor that varies in time: a pulse may rightly start far too small. */
static void find_scales(const tw_simulation *sim, const tw_formula *formula, const double *values, double *scales) {
    for (int i = 0; i < formula->count; i++) {
        const tw_node *node = formula->code[i].node;
        const int *args = formula->code[i].args;
        if (is_known_at_start(sim, node))
            scales[i] = fabs(values[i]);
        else if (node->op == TW_MULTIPLY || node->op == TW_DIVIDE || node->op == TW_NEGATE)
            scales[i] = fabs(tw_op_apply(node->op, scales[args[0]], scales[args[1]], 0));
        else if (node->op == TW_ADD || node->op == TW_SUBTRACT)
            scales[i] = fmax(scales[args[0]], scales[args[1]]);
        else
            scales[i] = 1;
    }
}

static bool is_factor(const tw_instruction *step, int which) {
    int op = step->node->op;
    return op == TW_MULTIPLY || op == TW_DIVIDE || (op == TW_FMA && which < 2);
}

static bool is_term(const tw_instruction *step, int which) {
    int op = step->node->op;
    return op == TW_ADD || op == TW_SUBTRACT || (op == TW_FMA && which == 2);
}

typedef struct factor_search {
    tw_simulation *sim;
    const char **table_uses; /* by value: where the step multiplies by it */
} factor_search;

static void require_uniforms_in_range(const factor_search *search, const tw_task *task) {
    tw_simulation *sim = search->sim;
    double *values = TW_NEW(&sim->compiled->unit, double, task->uniforms.count);
    double *scales = TW_NEW(&sim->compiled->unit, double, task->uniforms.count);
    tw_formula_evaluate(&task->uniforms, sim->exec->slots, 0, values, sim->exec->results);
    find_scales(sim, &task->uniforms, values, scales);
    for (const tw_formula *formula = task->formulas; formula < task->formulas + TW_VARIANTS; formula++)
        for (const tw_instruction *step = formula->code; step < formula->code + formula->count; step++)
            for (int which = 0; which < step->node->count && !tw_is_uniform(step->node); which++) {
                const tw_instruction *arg = &formula->code[step->args[which]];
                if (arg->node->op == TW_LOAD && is_factor(step, which)) search->table_uses[arg->node->id] = task->at;
                if (!tw_is_uniform(arg->node)) continue;
                int root = task->uniforms.roots[arg->source];
                bool is_lost =
                    is_beyond_single(scales[root]) && (values[root] == 0 || is_beyond_single(fabs(values[root])));
                if (!is_lost || !(is_factor(step, which) || (is_term(step, which) && scales[root] > 1))) continue;
                tw_reject(&sim->compiled->unit, task->at, "the constants here%s come to %.3g, which %s %s: %s",
                          arg->node->traits & TW_TIMED ? ", with dt," : "", scales[root], fate_of(scales[root]),
                          arithmetic_name(sim), advice);
            }
}

static void search_factors(void *context) {
    factor_search *search = context;
    const tw_scheme *scheme = search->sim->scheme;
    search->table_uses = TW_NEW(&search->sim->compiled->unit, const char *, scheme->program.values.count);
    TW_EACH (task, scheme->step->tasks)
        if (!(*task)->exact && !(*task)->on_wall) require_uniforms_in_range(search, *task);
}

typedef struct table_size {
    int root;
    double greatest;
} table_size;

static void take_table(void *context, const tw_row_piece *piece) {
    table_size *size = context;
    for (int64_t p = 0; p < piece->count; p++)
        size->greatest = fmax(size->greatest, fabs(piece->registers[size->root * piece->width + p]));
}

static tw_status require_table_in_range(tw_simulation *sim, const tw_task *task, const char *at, tw_error *error) {
    tw_survey stored;
    TW_TRY(tw_survey_value(sim, task->stores.items->value, false, &stored, error));
    bool overflows = stored.low > FLT_MAX || stored.high < -FLT_MAX;
    if (!overflows && tw_greatest_size(stored.low, stored.high) >= fewest_gaps * FLT_MIN) return TW_OK;
    table_size size = {task->formulas[TW_INTERIOR].roots[0], 0};
    TW_TRY(tw_survey_task(sim, task, INT64_MAX, take_table, &size, error));
    tw_ranks_allreduce(sim->ranks, TW_ALLREDUCE_MAX, &size.greatest, 1);
    if (size.greatest == 0 || isinf(size.greatest)) return TW_OK;
    return tw_fail_at(sim->compiled, error, TW_INPUT, at, "a coefficient here is at most %.3g, which %s %s: %s",
                      size.greatest, fate_of(size.greatest), arithmetic_name(sim), advice);
}

static tw_status require_factors_in_range(tw_simulation *sim, tw_error *error) {
    factor_search search = {sim, NULL};
    TW_TRY(tw_unit_try(&sim->compiled->unit, search_factors, &search, error));
    for (int timed = 0; timed < 2; timed++)
        TW_EACH (task, sim->scheme->prepare[timed]->tasks) {
            if ((*task)->kind != TW_TASK_UPDATE || (*task)->on_wall || (*task)->stores.count != 1) continue;
            const char *at = search.table_uses[(*task)->stores.items->value];
            if (at) TW_TRY(require_table_in_range(sim, *task, at, error));
        }
    return TW_OK;
}

/* ---- Products of fields ---- */

/* A bound on a term's size, NaN if there is none; a bound on what the range takes from it; and the product to blame. */
typedef struct magnitude {
    double size, lost, product;
    bool may_cancel; /* it holds a difference, so it may be far below its bound */
} magnitude;

typedef struct product_search {
    tw_simulation *sim;
    tw_table memo;
} product_search;

static magnitude magnitude_of(product_search *search, const tw_node *term);

static magnitude scaled(magnitude m, double factor) {
    return (magnitude){m.size * factor, isnan(factor) ? m.lost : m.lost * factor, m.product, m.may_cancel};
}

static magnitude added(magnitude a, magnitude b) {
    return (magnitude){a.size + b.size, a.lost + b.lost, a.lost >= b.lost ? a.product : b.product,
                       a.may_cancel || b.may_cancel};
}

static magnitude product_of_fields(magnitude m) {
    return m.size > 0 && m.size < FLT_MIN ? (magnitude){m.size, m.size, m.size, m.may_cancel} : m;
}

/* An overflow shows as a value that is not finite, except in a divisor, where it makes the quotient 0. */
static magnitude quotient_of_fields(magnitude top, magnitude bottom) {
    magnitude quotient = scaled(top, 1 / bottom.size);
    if (bottom.size > FLT_MAX && !bottom.may_cancel && quotient.size > quotient.lost) {
        quotient.lost = quotient.size;
        quotient.product = bottom.size;
    }
    quotient.size = NAN;
    return quotient;
}

static magnitude magnitude_of_operation(product_search *search, const tw_node *term) {
    const tw_pde *pde = search->sim->pde;
    magnitude args[TW_MOST_ARGS] = {0};
    for (int i = 0; i < term->count; i++) args[i] = magnitude_of(search, term->args[i]);
    const tw_node *a = term->args[0], *b = term->args[1];
    switch (term->op) {
    case TW_NEGATE:
    case TW_ABS:
    case TW_TERM_SHIFT:
    case TW_TERM_PREVIOUS: return args[0];
    case TW_ADD:
    case TW_SUBTRACT: args[0].may_cancel |= term->op == TW_SUBTRACT; return added(args[0], args[1]);
    case TW_MULTIPLY: {
        magnitude product = added(scaled(args[0], args[1].size), scaled(args[1], args[0].size));
        product.size = args[0].size * args[1].size;
        return tw_is_uniform(a) || tw_is_uniform(b) ? product : product_of_fields(product);
    }
    case TW_DIVIDE: return tw_is_uniform(b) ? scaled(args[0], 1 / args[1].size) : quotient_of_fields(args[0], args[1]);
    case TW_POW:
        if (b->op != TW_CONSTANT || b->value <= 0 || tw_is_uniform(a)) break;
        return product_of_fields((magnitude){pow(args[0].size, b->value), 0, 0, args[0].may_cancel});
    case TW_TERM_DERIVATIVE:
    case TW_TERM_LAPLACE: {
        const tw_axis *along = &pde->axes[term->id];
        double degree = term->op == TW_TERM_LAPLACE ? 2 : (double)term->offset[0];
        args[0].may_cancel = true;
        return scaled(args[0], pow(along->spacing * (double)along->intervals, -degree)); /* as if it were smooth */
    }
    default: break;
    }
    return (magnitude){NAN, 0, 0};
}

static magnitude magnitude_of(product_search *search, const tw_node *term) {
    tw_simulation *sim = search->sim;
    if (term->op == TW_CONSTANT) return (magnitude){fabs(term->value), 0, 0};
    if (term->op == TW_TERM_DT) return (magnitude){tw_simulation_dt(sim), 0, 0};
    if (term->op == TW_TERM_VARIABLE) return (magnitude){size_of(sim, term->id), 0, 0};
    const void **known = tw_memo(&sim->compiled->graph, &search->memo, term);
    if (!*known) {
        magnitude found = magnitude_of_operation(search, term);
        *known = tw_unit_copy(&sim->compiled->unit, &found, sizeof found);
    }
    return *(const magnitude *)*known;
}

/* An underflow matters only if what it takes could show in the field, as it cannot from u^3 in u - u^3. */
static void search_products(void *context) {
    product_search *search = context;
    tw_simulation *sim = search->sim;
    double steps = (double)tw_max(sim->steps, 1);
    double span = fmax(tw_simulation_time(sim) - sim->schedule.start, tw_simulation_dt(sim));
    TW_EACH (action, sim->pde->actions)
        for (int i = 0; i < action->targets.count; i++) {
            const tw_variable *field = &sim->pde->variables.items[action->targets.items[i]];
            if (!field->axes) continue;
            sim->compiled->unit.at = action->kind == TW_ACTION_RATES ? field->rate_at : action->at;
            magnitude m = magnitude_of(search, action->terms.items[i]);
            double effect = m.lost * (action->kind == TW_ACTION_RATES ? pow(span, field->degree) : steps);
            double scale = action->kind == TW_ACTION_SOLVE ? m.size : size_of(sim, field->term->id);
            if (effect > 1e-3 * scale && effect > fewest_gaps * FLT_MIN)
                tw_reject(&sim->compiled->unit, sim->compiled->unit.at,
                          "a product of fields here comes to %.3g, which %s %s: %s", m.product, fate_of(m.product),
                          arithmetic_name(sim), advice);
        }
}

static tw_status require_products_in_range(tw_simulation *sim, tw_error *error) {
    return tw_unit_try(&sim->compiled->unit, search_products, &(product_search){.sim = sim}, error);
}

tw_status tw_audit_initial_range(tw_simulation *sim, tw_error *error) {
    TW_EACH (field, sim->pde->variables) {
        TW_TRY(require_field_in_range(sim, field, error));
        TW_TRY(find_faint_range(sim, field, error));
    }
    TW_TRY(require_factors_in_range(sim, error));
    return require_products_in_range(sim, error);
}

tw_status tw_audit_final_range(tw_simulation *sim, tw_error *error) {
    TW_EACH (field, sim->pde->variables) TW_TRY(require_visible_variation(sim, field, error));
    return require_products_in_range(sim, error);
}
