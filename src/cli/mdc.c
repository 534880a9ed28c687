/* tilewave mdc: multidimensional convolution and deconvolution of seismic data. */
#include "cli/matrices.h"
#include "tilewave_chart.h"
#include "tilewave_mdc.h"

enum { FORWARD = 1, ADJOINT = 2, INVERT = 4, COMPRESS = 8, OPERATORS = FORWARD | ADJOINT | INVERT };

typedef struct arguments {
    cli_matrix kernel;
    unsigned tool;
    tw_mdc_options options;
    tw_mdc_inversion inversion;
    int frequencies, samples;
    tw_mdc *mdc;
    tw_ndarray input, output, residuals;
} arguments;

static tw_status open_kernel(const cli_task *task, arguments *a, tw_error *error) {
    cli_matrix *m = &a->kernel;
    if (a->tool == COMPRESS)
        CLI_TRY(tw_ndarray_load(task->operands.items[0], &task->notes, &m->source, error));
    else
        CLI_TRY(cli_matrix_read(task, m, task->operands.items[0], error));
    /* More frequencies than the traces have show that they lack their padding, even if --frequencies drops those. */
    if (a->tool != COMPRESS && a->options.two_sided && !a->samples && tw_dtype_is_complex(m->source.dtype) &&
        m->source.shape[0] > a->input.shape[0] / 2 + 1)
        a->options.samples = 2 * a->input.shape[0] - 1;
    else
        a->options.samples = a->samples;
    tw_mdc_kernel_options options = {a->frequencies, a->options.two_sided, m->compression};
    tw_status status = m->tlr ? TW_OK : tw_mdc_compress(&m->source, &options, &m->tlr, error);
    tw_ndarray_release(&m->source);
    return status;
}

static tw_status operate(const cli_task *task, arguments *a, tw_error *error) {
    tw_mdc_options *o = &a->options;
    o->frequencies = a->frequencies;
    o->threads = task->threads;
    o->notes = task->notes;
    o->backend = a->kernel.product.backend;
    o->device = a->kernel.product.device;
    CLI_TRY(tw_mdc_create(a->kernel.tlr, o, &a->input, &a->mdc, error));
    if (a->tool == FORWARD) return tw_mdc_forward(a->mdc, &a->input, &a->output, error);
    if (a->tool == ADJOINT) return tw_mdc_adjoint(a->mdc, &a->input, &a->output, error);
    CLI_TRY(tw_ndarray_create(TW_FLOAT64, 1, (int64_t[]){a->inversion.iterations + 1L}, &a->residuals, error));
    a->inversion.residuals = a->residuals.data;
    a->inversion.watcher = task->watcher;
    return tw_mdc_invert(a->mdc, &a->input, &a->inversion, &a->output, error);
}

/* The first right-hand side of packed doubles, with time running down. Traces always end at the same time. */
static tw_chart_panel gather_panel(const arguments *a, const tw_ndarray *traces, bool is_model) {
    int64_t samples = tw_mdc_samples(a->mdc), end = a->options.two_sided ? (samples + 1) / 2 : samples;
    return (tw_chart_panel){.title = is_model ? "model" : "data",
                            .x.label = is_model ? "receiver" : "source",
                            .y.label = "time",
                            .diverging = true,
                            .image = {.f64 = traces->data,
                                      .rows = traces->shape[0],
                                      .columns = traces->shape[1],
                                      .row_stride = traces->stride[0],
                                      .column_stride = traces->stride[1],
                                      .top = ((double)(end - traces->shape[0]) - 0.5) * a->options.dt,
                                      .bottom = ((double)end - 0.5) * a->options.dt}};
}

static tw_status draw(const arguments *a, tw_error *error) {
    tw_ndarray input = {0}, output = {0};
    tw_status status = tw_ndarray_convert(&a->input, TW_FLOAT64, &input, error);
    if (status == TW_OK) status = tw_ndarray_convert(&a->output, TW_FLOAT64, &output, error);
    tw_chart_series curve = {.style = TW_CHART_LINE_AND_POINTS, .count = a->residuals.shape[0], .y = a->residuals.data};
    tw_chart_panel panels[] = {gather_panel(a, &input, a->tool == FORWARD),
                               gather_panel(a, &output, a->tool != FORWARD),
                               {.x.label = "iteration",
                                .y = {.label = "relative residual", .log = true},
                                .series = &curve,
                                .series_count = 1}};
    int count = a->tool == INVERT ? 3 : 2;
    tw_chart chart = {.panels = panels, .panel_count = count, .columns = count};
    if (status == TW_OK) status = tw_chart_write(&chart, a->kernel.figure, error);
    tw_ndarray_release(&input);
    tw_ndarray_release(&output);
    return status;
}

static tw_status run(cli_task *task, arguments *a, tw_error *error) {
    cli_matrix *m = &a->kernel;
    CLI_TRY(cli_matrix_begin(task, m, a->tool == COMPRESS ? ".tlr" : ".npy", NULL, error));
    if (a->tool != COMPRESS) CLI_TRY(tw_ndarray_load(task->operands.items[1], &task->notes, &a->input, error));
    CLI_TRY(open_kernel(task, a, error));
    if (a->tool == COMPRESS) return cli_matrix_deliver(task, m, error);
    CLI_TRY(operate(task, a, error));
    CLI_TRY(tw_ndarray_save(&a->output, m->out, error));
    if (m->figure) CLI_TRY(draw(a, error));
    cli_report_shape(task, &a->output);
    cli_report_number(task, "samples", (double)tw_mdc_samples(a->mdc), NULL);
    cli_report_number(task, "frequencies", (double)tw_mdc_frequencies(a->mdc), NULL);
    cli_report_compression(task, m->tlr);
    if (a->tool != INVERT) return TW_OK;
    cli_report_number(task, "iterations", a->inversion.iterations, NULL);
    cli_report_number(task, "residual", a->inversion.residuals[a->inversion.iterations], NULL);
    return TW_OK;
}

static tw_status perform(cli_task *task, void *given, tw_error *error) {
    arguments *a = given;
    tw_status status = run(task, a, error);
    tw_mdc_destroy(a->mdc);
    tw_ndarray_release(&a->input);
    tw_ndarray_release(&a->output);
    tw_ndarray_release(&a->residuals);
    cli_matrix_release(&a->kernel);
    return status;
}

#define AT(member) offsetof(arguments, member)

/* clang-format off */
static const cli_option options[] = {
    {.name = "dt", .value = "T", .kind = CLI_POSITIVE, .offset = AT(options.dt), .commands = OPERATORS,
     .required = OPERATORS, .help = "the time step"},
    {.name = "dr", .value = "R", .kind = CLI_POSITIVE, .offset = AT(options.dr), .commands = OPERATORS,
     .required = OPERATORS, .help = "the receivers' spacing, or in 3-D their area"},
    {.name = "frequencies", .value = "N", .kind = CLI_COUNT, .offset = AT(frequencies),
     .help = "how many to use, from 0 Hz up (all)"},
    {.name = "two-sided", .kind = CLI_SWITCH, .offset = AT(options.two_sided),
     .help = "traces have negative times too"},
    {.name = "samples", .value = "NT", .kind = CLI_COUNT, .offset = AT(samples), .commands = OPERATORS,
     .help = "the FFT's length, for a frequency kernel (that of the traces)"},
    {.name = "scale", .value = "pylops|physical|none", .kind = CLI_CHOICE, .offset = AT(options.scale),
     .commands = OPERATORS, .help = "the factor: sqrt(nt) dt dr, dt dr or 1 (pylops)"},
    {.name = "conjugate", .kind = CLI_SWITCH, .offset = AT(options.conjugate), .commands = OPERATORS,
     .help = "conjugate the kernel, to correlate"},
    {.name = "iterations", .value = "N", .kind = CLI_COUNT, .offset = AT(inversion.iterations), .commands = INVERT,
     .help = "of LSQR (10)"},
    {.name = "damp", .value = "D", .kind = CLI_NUMBER, .offset = AT(inversion.damp), .commands = INVERT,
     .help = "the weight of the model's norm (0)"},
    {.name = "causal", .kind = CLI_SWITCH, .offset = AT(inversion.causal), .commands = INVERT,
     .help = "keep a two-sided model zero before time zero"},
    CLI_COMPRESSION_OPTIONS(0, COMPRESS),
    CLI_PRODUCT_OPTIONS(OPERATORS),
    {.name = "out", .value = "F.npy", .kind = CLI_TEXT, .offset = AT(kernel.out), .commands = OPERATORS,
     .required = OPERATORS, .help = "where to save the result"},
    {.name = "out", .value = "K.tlr", .kind = CLI_TEXT, .offset = AT(kernel.out), .commands = COMPRESS,
     .required = COMPRESS, .help = "where to save the kernel"},
    {.name = "figure", .value = "F.png", .kind = CLI_TEXT, .offset = AT(kernel.figure), .commands = OPERATORS,
     .help = "draw the input and the result"},
    {.name = "figure", .value = "F.png", .kind = CLI_TEXT, .offset = AT(kernel.figure), .commands = COMPRESS,
     .help = "draw the map of ranks"},
    {0},
};
/* clang-format on */

static const arguments defaults[] = {
    {.tool = FORWARD}, {.tool = ADJOINT}, {.tool = INVERT, .inversion.iterations = 10}, {.tool = COMPRESS}};

const cli_tool cli_mdc_tools[] = {
    {"mdc forward", "KERNEL MODEL", "Convolve seismic traces with a kernel, over time and receivers.",
     "tilewave mdc forward g.npy x.npy --dt 0.004 --dr 25 --out y.npy", FORWARD, options, &defaults[0],
     sizeof(arguments), perform},
    {"mdc adjoint", "KERNEL DATA", "Apply the adjoint of that convolution.",
     "tilewave mdc adjoint g.npy y.npy --dt 0.004 --dr 25 --out x.npy", ADJOINT, options, &defaults[1],
     sizeof(arguments), perform},
    {"mdc invert", "KERNEL DATA", "Deconvolve seismic traces, by damped least squares.",
     "tilewave mdc invert g.tlr y.npy --dt 0.004 --dr 25 --iterations 20 --damp 0.01 --out x.npy", INVERT, options,
     &defaults[2], sizeof(arguments), perform},
    {"mdc compress", "KERNEL", "Transform and compress a seismic kernel once, for many runs.",
     "tilewave mdc compress g.npy --frequencies 130 --tolerance 1e-3 --out g.tlr", COMPRESS, options, &defaults[3],
     sizeof(arguments), perform},
    {0},
};
