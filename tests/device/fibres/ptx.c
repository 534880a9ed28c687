/* The PTX instructions that kernels write as inline assembly, after the PTX ISA's own description of each. An `asm`
 * holds one instruction, and lists its operands in the order that the instruction takes them; an accumulator may be
 * listed once, with "+". To support another instruction, add a row to the table at the end. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "scheduler.h"

typedef struct instruction {
    const char *text;
    void *const *operands;
    int count;
} instruction;

static _Noreturn void refuse(const instruction *call, const char *why) {
    fprintf(stderr, "fibres: %s: %s\n", why, call->text);
    abort();
}

static unsigned word(const instruction *call, int operand) {
    return *(const unsigned *)call->operands[operand];
}

static unsigned char *shared_bytes(const instruction *call, int operand) {
    return fibre_dynamic_shared + (int)word(call, operand);
}

/* Shares `count` operands of `size` bytes with the whole warp. */
static const fibre_offer *gather(const instruction *call, int first, int count, size_t size) {
    fibre_offer mine;
    unsigned present = 0;
    for (int i = 0; i < count; i++) memcpy((char *)&mine + i * size, call->operands[first + i], size);
    const fibre_offer *offers = fibre_meet(~0U, &mine, (unsigned)(count * size), &present);
    if (present != ~0U) refuse(call, "part of the warp is missing");
    return offers;
}

static float half_of(const instruction *call, unsigned pair, int which) {
    unsigned short half = (unsigned short)(pair >> 16 * which);
    return strstr(call->text, ".bf16") ? tw_bf16_decode(half) : tw_f16_decode(half);
}

/* D = A B + C, with A 16 x 16. Lane 4g + t holds rows g and g + 8 of A and D, and column g of B. */
static void multiply_halves(const instruction *call) {
    const fibre_offer *lanes = gather(call, 4, 6, 4);
    int g = fibre_thread % FIBRE_LANES / 4, t = fibre_thread % 4;
    for (int i = 0; i < 4; i++) {
        int column = 2 * t + i % 2;
        double sum = *(const float *)call->operands[call->count == 14 ? 10 + i : i];
        for (int k = 0; k < 16; k++)
            sum += (double)half_of(call, lanes[4 * g + k % 8 / 2].halves[i / 2 + k / 8 * 2], k % 2) *
                   half_of(call, lanes[4 * column + k % 8 / 2].halves[4 + k / 8], k % 2);
        *(float *)call->operands[i] = (float)sum;
    }
}

static float tf32_of(unsigned bits) {
    return (tw_float_bits){.bits = bits & 0xffffe000}.value;
}

static void multiply_tf32(const instruction *call) {
    const fibre_offer *lanes = gather(call, 4, 6, 4);
    int g = fibre_thread % FIBRE_LANES / 4, t = fibre_thread % 4;
    for (int i = 0; i < 4; i++) {
        int column = 2 * t + i % 2;
        double sum = *(const float *)call->operands[call->count == 14 ? 10 + i : i];
        for (int k = 0; k < 8; k++)
            sum += (double)tf32_of(lanes[4 * g + k % 4].halves[i / 2 + k / 4 * 2]) *
                   tf32_of(lanes[4 * column + k % 4].halves[4 + k / 4]);
        *(float *)call->operands[i] = (float)sum;
    }
}

static double double_of(const fibre_offer *offer, int index) {
    double value;
    memcpy(&value, &offer->words[index], sizeof value);
    return value;
}

/* The shapes m8n8k4, m16n8k4, m16n8k8 and m16n8k16. */
static void multiply_doubles(const instruction *call) {
    int halves = strstr(call->text, ".m16") ? 2 : 1, depth = atoi(strstr(call->text, "n8k") + 3);
    int d_count = 2 * halves, a_count = halves * depth / 4, inputs = a_count + depth / 4;
    const fibre_offer *lanes = gather(call, d_count, inputs, 8);
    int g = fibre_thread % FIBRE_LANES / 4, t = fibre_thread % 4;
    for (int i = 0; i < d_count; i++) {
        int column = 2 * t + i % 2;
        double sum = *(const double *)call->operands[call->count > d_count + inputs ? d_count + inputs + i : i];
        for (int k = 0; k < depth; k++)
            sum = __builtin_fma(double_of(&lanes[4 * g + k % 4], i / 2 + k / 4 * halves),
                                double_of(&lanes[4 * column + k % 4], a_count + k / 4), sum);
        *(double *)call->operands[i] = sum;
    }
}

/* Lane 8m + r names row r of matrix m, and each lane receives two neighbouring elements of each matrix. */
static void load_matrices(const instruction *call) {
    int lane = fibre_thread % FIBRE_LANES, matrices = call->count - 1;
    const fibre_offer *lanes = gather(call, matrices, 1, 4);
    bool transposed = strstr(call->text, ".trans");
    for (int m = 0; m < matrices; m++)
        for (int half = 0; half < 2; half++) {
            int along = lane % 4 * 2 + half, offset = (int)lanes[8 * m + (transposed ? along : lane / 4)].halves[0];
            if (offset % 16) refuse(call, "a row is misaligned");
            memcpy((char *)call->operands[m] + 2 * half,
                   fibre_dynamic_shared + offset + 2 * (transposed ? lane / 4 : along), 2);
        }
}

/* An asynchronous copy spoils its target at once, and arrives as late as it may. */
enum { MOST_COPIES = 256 };

typedef struct copy {
    unsigned char *to, bytes[16];
    int size, group;
} copy;

static struct {
    copy copies[MOST_COPIES];
    int count, group;
} queues[FIBRE_MOST_THREADS];

static const char *last_operand(const instruction *call, int commas) {
    const char *text = call->text;
    for (int i = 0; i < commas && text; i++) text = strchr(text, ',') ? strchr(text, ',') + 1 : NULL;
    return text;
}

/* A number in the text, or the operand that it names. */
static int number_at(const instruction *call, const char *text) {
    text += strspn(text, " \t");
    return *text == '%' ? (int)word(call, atoi(text + 1)) : atoi(text);
}

static void begin_copy(const instruction *call) {
    const void *from = *(void *const *)call->operands[1];
    copy made = {shared_bytes(call, 0), {0}, number_at(call, last_operand(call, 2)), queues[fibre_thread].group};
    int present = last_operand(call, 3) ? number_at(call, last_operand(call, 3)) : made.size;
    if (made.size != 16 && (strstr(call->text, ".cg") || (made.size != 4 && made.size != 8))) refuse(call, "bad size");
    if (((uintptr_t)made.to | (uintptr_t)from) % (unsigned)made.size) refuse(call, "an address is misaligned");
    if (queues[fibre_thread].count == MOST_COPIES) refuse(call, "too many copies are never waited for");
    memcpy(made.bytes, from, (size_t)present);
    memset(made.to, 0xff, (size_t)made.size);
    queues[fibre_thread].copies[queues[fibre_thread].count++] = made;
}

static void commit_copies(const instruction *call) {
    (void)call;
    queues[fibre_thread].group++;
}

static void finish_copies(const instruction *call) {
    const char *pending = strstr(call->text, "wait_group");
    int kept = 0, newest = queues[fibre_thread].group - (pending ? number_at(call, pending + 10) + 1 : 0);
    for (int i = 0; i < queues[fibre_thread].count; i++) {
        copy waiting = queues[fibre_thread].copies[i];
        if (waiting.group <= newest)
            memcpy(waiting.to, waiting.bytes, (size_t)waiting.size);
        else
            queues[fibre_thread].copies[kept++] = waiting;
    }
    queues[fibre_thread].count = kept;
}

void fibre_forget_copies(int threads) {
    for (int thread = 0; thread < threads; thread++) queues[thread].count = 0;
}

static float single(const instruction *call, int operand) {
    return *(const float *)call->operands[operand];
}

static void pack_bf16(const instruction *call) {
    *(unsigned *)call->operands[0] = (unsigned)tw_bf16_encode(single(call, 1)) << 16 | tw_bf16_encode(single(call, 2));
}

static void round_to_tf32(const instruction *call) {
    *(unsigned *)call->operands[0] = (word(call, 1) + 0x1000) & 0xffffe000;
}

static void narrow_to_f16(const instruction *call) {
    *(unsigned short *)call->operands[0] = tw_f16_encode(single(call, 1));
}

static void widen_f16(const instruction *call) {
    *(float *)call->operands[0] = tw_f16_decode(*(const unsigned short *)call->operands[1]);
}

static void estimate_float(const instruction *call) {
    double a = single(call, 1);
    *(float *)call->operands[0] = (float)(1 / (strstr(call->text, "rsqrt") ? sqrt(a) : a));
}

/* It reads and writes only the upper 32 bits. */
static void estimate_double(const instruction *call) {
    const uint64_t upper = ~(uint64_t)UINT32_MAX;
    union {
        uint64_t bits;
        double value;
    } a = {*(const uint64_t *)call->operands[1] & upper};
    a.value = 1 / (strstr(call->text, "rsqrt") ? sqrt(a.value) : a.value);
    *(uint64_t *)call->operands[0] = a.bits & upper;
}

static void multiply_add_wide(const instruction *call) {
    *(uint64_t *)call->operands[0] = *(const uint64_t *)call->operands[3] + (uint64_t)word(call, 1) * word(call, 2);
}

static void add_wide(const instruction *call) {
    *(uint64_t *)call->operands[0] = *(const uint64_t *)call->operands[1] + *(const uint64_t *)call->operands[2];
}

static void do_nothing(const instruction *call) {
    (void)call;
}

void fibre_ptx(const char *text, void *const *operands, int count) {
    static const struct {
        const char *name;
        void (*run)(const instruction *);
    } known[] = {{"mad.wide.u32", multiply_add_wide},
                 {"add.u64", add_wide},
                 {"rcp.approx.ftz.f32", estimate_float},
                 {"rsqrt.approx.ftz.f32", estimate_float},
                 {"rcp.approx.ftz.f64", estimate_double},
                 {"rsqrt.approx.ftz.f64", estimate_double},
                 {"m16n8k16.row.col.f32.bf16.bf16.f32", multiply_halves},
                 {"m16n8k16.row.col.f32.f16.f16.f32", multiply_halves},
                 {"m16n8k8.row.col.f32.tf32.tf32.f32", multiply_tf32},
                 {".row.col.f64.f64.f64.f64", multiply_doubles},
                 {"ldmatrix.sync.aligned", load_matrices},
                 {"cp.async.ca.shared.global", begin_copy},
                 {"cp.async.cg.shared.global", begin_copy},
                 {"cp.async.commit_group", commit_copies},
                 {"cp.async.wait_", finish_copies},
                 {"cvt.rn.bf16x2.f32", pack_bf16},
                 {"cvt.rna.tf32.f32", round_to_tf32},
                 {"cvt.rn.f16.f32", narrow_to_f16},
                 {"cvt.f32.f16", widen_f16},
                 {"prefetch.global", do_nothing}};
    instruction call = {text, operands, count};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strstr(text, known[i].name)) {
            known[i].run(&call);
            return;
        }
    if (*text) refuse(&call, "tests/device/fibres/ptx.c does not know this instruction");
}
