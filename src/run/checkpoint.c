/* Checkpoints. docs/checkpoints.md gives the format: named records between a header and a checksum. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "run/job.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "checkpoints are little-endian");

enum { FORMAT_VERSION = 1, BLOCK = 1 << 16 };
enum { STEPS, TIME, DT, NEXT_DT, LAST_ERROR, FRAMES, FRAME_TIME, STOPPED, CLOCK_NUMBERS };

typedef struct header {
    char magic[8];
    uint64_t version, fingerprint;
} header;

typedef struct record_head {
    uint32_t name_length, type;
    uint64_t count;
} record_head;

static const char magic[8] = {'T', 'W', 'C', 'H', 'E', 'C', 'K', '\n'};

/* Everything that the state and its records depend on, apart from when the run ends. */
static uint64_t fingerprint(const tw_simulation *sim) {
    const tw_scheme *scheme = sim->scheme;
    uint64_t hash = tw_hash_text(sim->pde->fingerprint,
                                 scheme->has_rates ? tw_setting_forms[TW_SET_METHOD].words[scheme->method] : "");
    double numbers[] = {scheme->order, sim->calendar.start, sim->slots[TW_SLOT_SEED],
                        tw_setting_or(&sim->pde->settings, TW_SET_TOLERANCE, 0)};
    hash = tw_hash(tw_hash_text(hash, tw_type_name(scheme->precision)), numbers, sizeof numbers);
    TW_EACH (param, sim->pde->params)
        if (param->term->op != TW_TERM_STRING) hash = tw_hash_text(hash, param->text);
    for (const tw_shelved *file = sim->shelf->first; file; file = file->next) /* by content, so that files may move */
        hash = tw_hash(hash, file->file.array.data,
                       (size_t)tw_array_count(&file->file.array) * tw_type_size(file->file.array.type));
    return hash;
}

/* Fixed variables are computed afresh from the model. */
static bool is_saved(const tw_simulation *sim, const tw_carried *carried) {
    return carried->variable < 0 || sim->pde->variables.items[carried->variable].updated;
}

static tw_array numbers_at(double *numbers, int64_t count) {
    return tw_array_packed(numbers, TW_F64, 1, &count);
}

static tw_array array_of(const tw_simulation *sim, const tw_carried *carried) {
    return carried->value >= 0 ? tw_value_array(sim, carried->value) : numbers_at(&sim->slots[carried->slot], 1);
}

typedef struct writer {
    FILE *file;
    uint64_t checksum;
    size_t used;
    char block[BLOCK];
} writer;

static void end_block(writer *w) {
    w->checksum = tw_hash(w->checksum, w->block, w->used);
    fwrite(w->block, 1, w->used, w->file);
    w->used = 0;
}

static void put(writer *w, const void *data, size_t size) {
    for (size_t done = 0, more = 0; done < size; done += more) {
        if (w->used == BLOCK) end_block(w);
        more = (size_t)tw_min((int64_t)(size - done), (int64_t)(BLOCK - w->used));
        memcpy(w->block + w->used, (const char *)data + done, more);
        w->used += more;
    }
}

static void put_record(writer *w, const char *kind, const char *name, const tw_array *array) {
    record_head head = {(uint32_t)(strlen(kind) + strlen(name)), array->type, (uint64_t)tw_array_count(array)};
    put(w, &head, sizeof head);
    put(w, kind, strlen(kind));
    put(w, name, strlen(name));
    tw_box box = tw_array_box(array);
    for (int64_t row = 0, rows = tw_box_rows(&box, array->rank), index[TW_AXES]; row < rows; row++) {
        tw_box_row_start(&box, array->rank, row, index);
        put(w, tw_array_at(array, index), (size_t)array->shape[array->rank - 1] * tw_type_size(array->type));
    }
}

static void put_all(writer *w, const tw_member *member) {
    const tw_simulation *sim = member->sim;
    header head = {.version = FORMAT_VERSION, .fingerprint = fingerprint(sim)};
    memcpy(head.magic, magic, sizeof magic);
    put(w, &head, sizeof head);
    double clock[CLOCK_NUMBERS] = {(double)sim->steps, tw_simulation_time(sim), tw_simulation_dt(sim), sim->next_dt,
                                   sim->last_error,    (double)member->frames,  member->frame_time,    member->stopped};
    put_record(w, "clock", "", (tw_array[]){numbers_at(clock, CLOCK_NUMBERS)});
    TW_EACH (carried, sim->scheme->carried)
        if (is_saved(sim, carried)) put_record(w, "state ", carried->name, (tw_array[]){array_of(sim, carried)});
    for (int i = 0; i < sim->pde->measures.count; i++) {
        const tw_history *history = &member->histories[i];
        put_record(w, "times ", sim->pde->measures.items[i].name,
                   (tw_array[]){numbers_at(history->times, history->count)});
        put_record(w, "values ", sim->pde->measures.items[i].name,
                   (tw_array[]){numbers_at(history->values, history->count * history->width)});
    }
    end_block(w);
    fwrite(&w->checksum, sizeof w->checksum, 1, w->file);
}

tw_status tw_checkpoint_save(const tw_member *member, const char *path, tw_error *error) {
    tw_replacement replacement;
    TW_TRY(tw_replacement_open(path, &replacement, error));
    writer w = {.file = replacement.file};
    put_all(&w, member);
    tw_status status = tw_grid_check(&member->sim->grid, error);
    if (status == TW_OK) return tw_replacement_commit(&replacement, true, error);
    tw_replacement_abandon(&replacement);
    return status;
}

typedef struct reader {
    const char *path, *bytes;
    size_t size; /* without the checksum */
} reader;

/* Null if there is no such record. */
static const char *find_record(const reader *r, const char *kind, const char *name, record_head *head) {
    for (size_t at = sizeof(header); r->size - at >= sizeof *head;) {
        memcpy(head, r->bytes + at, sizeof *head);
        at += sizeof *head;
        if (head->type > TW_F16 || head->name_length > r->size - at ||
            head->count > (r->size - at - head->name_length) / tw_type_size(head->type))
            break;
        const char *label = r->bytes + at;
        if (head->name_length == strlen(kind) + strlen(name) && !memcmp(label, kind, strlen(kind)) &&
            !memcmp(label + strlen(kind), name, strlen(name)))
            return label + head->name_length;
        at += head->name_length + head->count * tw_type_size(head->type);
    }
    return NULL;
}

static tw_status get_record(const reader *r, const char *kind, const char *name, tw_array array, tw_error *error) {
    record_head head;
    char *data = (char *)find_record(r, kind, name, &head);
    if (!data || head.type != array.type || head.count != (uint64_t)tw_array_count(&array))
        return tw_fail(error, TW_INPUT, "the checkpoint %s does not fit this model: it lacks '%s%s'", r->path, kind,
                       name);
    tw_array_copy((tw_array[]){tw_array_packed(data, array.type, array.rank, array.shape)}, &array);
    return TW_OK;
}

static tw_status verify(const reader *r, const tw_simulation *sim, tw_error *error) {
    header head;
    memcpy(&head, r->bytes, sizeof head);
    if (memcmp(head.magic, magic, sizeof magic) != 0)
        return tw_fail(error, TW_INPUT, "%s is not a Tilewave checkpoint", r->path);
    if (head.version != FORMAT_VERSION)
        return tw_fail(error, TW_INPUT, "the checkpoint %s has format %llu, and this release reads format %d", r->path,
                       (unsigned long long)head.version, FORMAT_VERSION);
    uint64_t checksum = 0;
    for (size_t at = 0; at < r->size; at += BLOCK)
        checksum = tw_hash(checksum, r->bytes + at, (size_t)tw_min(BLOCK, (int64_t)(r->size - at)));
    if (memcmp(&checksum, r->bytes + r->size, sizeof checksum) != 0)
        return tw_fail(error, TW_INPUT, "the checkpoint %s is damaged or cut short: its checksum is wrong", r->path);
    if (head.fingerprint == fingerprint(sim)) return TW_OK;
    return tw_fail(
        error, TW_INPUT,
        "the checkpoint %s is from a different model: a statement, param, setting or loaded file has changed", r->path);
}

static tw_status get_histories(const reader *r, tw_member *member, tw_error *error) {
    for (int i = 0; i < member->sim->pde->measures.count; i++) {
        const tw_query *measure = &member->sim->pde->measures.items[i];
        tw_history *history = &member->histories[i];
        record_head head;
        int64_t count = !measure->every                                  ? member->frames
                        : find_record(r, "times ", measure->name, &head) ? (int64_t)head.count
                                                                         : 0;
        TW_TRY(tw_history_reserve(history, count + 1, error));
        TW_TRY(get_record(r, "times ", measure->name, numbers_at(history->times, count), error));
        TW_TRY(get_record(r, "values ", measure->name, numbers_at(history->values, count * history->width), error));
        history->count = count;
    }
    return TW_OK;
}

static bool is_count(double number) {
    return number >= 0 && number <= 0x1p53 && number == (double)(int64_t)number;
}

static tw_status get_all(const reader *r, tw_member *member, tw_error *error) {
    tw_simulation *sim = member->sim;
    double clock[CLOCK_NUMBERS] = {0};
    TW_TRY(verify(r, sim, error));
    TW_TRY(get_record(r, "clock", "", numbers_at(clock, CLOCK_NUMBERS), error));
    if (!is_count(clock[STEPS]) || !is_count(clock[FRAMES]) || !isfinite(clock[TIME] + clock[FRAME_TIME]) ||
        !(clock[DT] > 0))
        return tw_fail(error, TW_INPUT, "the checkpoint %s is damaged: its clock is impossible", r->path);
    if (!sim->scheme->dt_varies && clock[DT] != tw_simulation_dt(sim))
        tw_note(
            &sim->unit.notes,
            "note: carrying on with the checkpoint's dt = %.9g, so the run ends at the first step that reaches `until`",
            clock[DT]);
    if (!sim->scheme->dt_varies) TW_TRY(tw_adopt_step(sim, clock[DT], error));
    if (sim->calendar.steps >= 0 ? clock[STEPS] > (double)sim->calendar.steps : clock[TIME] > sim->calendar.until)
        return tw_fail(error, TW_INPUT,
                       "the checkpoint %s is at step %.0f, t = %.9g, which is past the end of this run", r->path,
                       clock[STEPS], clock[TIME]);
    sim->steps = (int64_t)(sim->slots[TW_SLOT_STEP] = clock[STEPS]);
    sim->slots[TW_SLOT_TIME] = clock[TIME], sim->slots[TW_SLOT_DT] = clock[DT];
    sim->next_dt = clock[NEXT_DT], sim->last_error = clock[LAST_ERROR];
    member->frames = (int64_t)clock[FRAMES], member->frame_time = clock[FRAME_TIME],
    member->stopped = clock[STOPPED] != 0;
    TW_EACH (carried, sim->scheme->carried)
        if (is_saved(sim, carried)) TW_TRY(get_record(r, "state ", carried->name, array_of(sim, carried), error));
    sim->is_prepared = false;
    return get_histories(r, member, error);
}

tw_status tw_checkpoint_restore(tw_member *member, const char *path, tw_error *error) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return tw_fail(error, TW_INPUT, "cannot read the checkpoint %s: %s", path, strerror(errno));
    struct stat found;
    size_t size = fstat(file, &found) == 0 && S_ISREG(found.st_mode) ? (size_t)found.st_size : 0;
    void *bytes = size > sizeof(header) + sizeof(uint64_t) ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    close(file);
    if (!bytes) return tw_fail(error, TW_INPUT, "%s is not a Tilewave checkpoint, or is cut short", path);
    if (bytes == MAP_FAILED)
        return tw_fail(error, TW_SYSTEM, "cannot read the checkpoint %s: %s", path, strerror(errno));
    tw_status status = get_all(&(reader){path, bytes, size - sizeof(uint64_t)}, member, error);
    munmap(bytes, size);
    return status;
}
