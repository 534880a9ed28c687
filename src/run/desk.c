/* Where the members hand in their frames, and the crews hear of each other. Rank 0 writes every output, and collects
 * what it needs from the crew that has it. News goes round in a sum over all the ranks, which nobody waits for, and
 * which is repeated until it shows that no rank is busy. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "array/slabs.h"
#include "base/host.h"
#include "run/collect.h"
#include "run/job.h"
#include "run/positions.h"

enum { TAG_NOTICE = 410 };
enum { BUSY, INTERRUPTED, MEMBERS_DONE, CELL_UPDATES, NEWS };

/* A crew's first rank sends one before it serves. Its arrays are the fields, each measure's times and values, and the
 * positions. */
typedef struct notice {
    int member, is_finish;
    double time;
} notice;

typedef struct tw_desk {
    tw_team *team;
    pthread_mutex_t talk; /* held by the one thread that may */
    tw_collector collector;
    tw_request round;
    double said[NEWS], heard[NEWS], attended;
    atomic_bool is_busy, is_over;
    /* On rank 0 */
    pthread_t clerk;
    bool has_clerk;
    tw_array *outlines;
    tw_series *series;
    double *positions;
    tw_history **visiting; /* by member: the records so far of one that runs elsewhere */
} tw_desk;

static bool is_one_crew(const tw_crews *crews) {
    return crews->size == tw_ranks_count(crews->all);
}

tw_status tw_desk_create(tw_team *team, tw_error *error) {
    const tw_dataset *dataset = &team->dataset;
    tw_desk *desk = team->desk = calloc(1, sizeof *desk);
    if (!desk) return tw_fail_memory(error);
    *desk = (tw_desk){.team = team, .talk = PTHREAD_MUTEX_INITIALIZER, .is_busy = true};
    desk->is_over = is_one_crew(&team->crews);
    desk->outlines = calloc((size_t)dataset->field_count + 1, sizeof *desk->outlines);
    desk->series = calloc((size_t)dataset->measure_count + 1, sizeof *desk->series);
    desk->visiting = calloc((size_t)team->members, sizeof(tw_history *));
    desk->positions = calloc((size_t)dataset->position_count + 1, sizeof *desk->positions);
    if (!desk->outlines || !desk->series || !desk->positions || !desk->visiting) return tw_fail_memory(error);
    return tw_collector_create(&desk->collector, team->crews.all, team->crews.size,
                               dataset->field_count + 2 * dataset->measure_count + 1, error);
}

static void forget(tw_desk *desk, int member) {
    tw_history *histories = desk->visiting[member];
    for (int i = 0; histories && i < desk->team->dataset.measure_count; i++)
        free(histories[i].times), free(histories[i].values);
    free(histories);
    desk->visiting[member] = NULL;
}

void tw_desk_destroy(tw_desk *desk) {
    if (!desk) return;
    for (int member = 0; desk->visiting && member < desk->team->members; member++) forget(desk, member);
    tw_collector_release(&desk->collector);
    pthread_mutex_destroy(&desk->talk);
    free(desk->positions);
    free(desk->outlines), free(desk->series), free(desk->visiting), free(desk);
}

static tw_status write_outputs(const tw_team *team, const tw_snapshot *snapshot, bool is_finish, tw_error *error) {
    tw_status status = TW_OK;
#pragma omp critical(tw_files)
    for (int i = 0; i < team->job->output_count; i++) {
        tw_status own = (is_finish ? tw_output_finish : tw_output_frame)(team->outputs[i], snapshot,
                                                                         status == TW_OK ? error : NULL);
        if (status == TW_OK) status = own;
    }
    return status;
}

static void collect_numbers(tw_desk *desk, int array, int64_t first, int64_t end, double *numbers) {
    for (; first < end; first += TW_MOST_FETCHED) {
        tw_box box = {{first, 0, 0}, {tw_min(end, first + TW_MOST_FETCHED), 1, 1}};
        memcpy(numbers + first, tw_collect_box(&desk->collector, array, &box).data,
               (size_t)tw_box_count(&box) * sizeof *numbers);
    }
}

/* Only the records that are new. */
static tw_status collect_series(tw_desk *desk, int member, tw_error *error) {
    const tw_dataset *dataset = &desk->team->dataset;
    if (!desk->visiting[member])
        desk->visiting[member] = calloc((size_t)dataset->measure_count + 1, sizeof(tw_history));
    if (!desk->visiting[member]) return tw_fail_memory(error);
    for (int i = 0; i < dataset->measure_count; i++) {
        tw_history *history = &desk->visiting[member][i];
        int times = dataset->field_count + 2 * i;
        int64_t count = tw_collect_outline(&desk->collector, times).shape[0],
                width = history->width = tw_max(dataset->measures[i].length, 1);
        TW_TRY(tw_history_reserve(history, count, error));
        collect_numbers(desk, times, history->count, count, history->times);
        collect_numbers(desk, times + 1, history->count * width, count * width, history->values);
        desk->series[i] = (tw_series){history->count = count, history->times, history->values};
    }
    return TW_OK;
}

/* `series` is null if the member runs on another crew than rank 0's. */
static tw_status collect_and_write(tw_desk *desk, int first, const notice *n, const tw_series *series,
                                   tw_error *error) {
    tw_error why = {""};
    tw_collect_begin(&desk->collector, first);
    for (int i = 0; i < desk->team->dataset.field_count; i++)
        desk->outlines[i] = tw_collect_outline(&desk->collector, i);
    tw_snapshot snapshot = {n->member,      n->time,          desk->outlines, series ? series : desk->series,
                            tw_collect_box, &desk->collector, desk->positions};
    collect_numbers(desk, desk->collector.arrays - 1, 0, desk->team->dataset.position_count, desk->positions);
    tw_status status = series ? TW_OK : collect_series(desk, n->member, &why);
    if (status == TW_OK) status = write_outputs(desk->team, &snapshot, n->is_finish, &why);
    tw_collect_end(&desk->collector, status, &why);
    if (n->is_finish) forget(desk, n->member);
    return status == TW_OK ? TW_OK : tw_fail(error, status, "%s", why.message);
}

static bool is_output(const tw_variable *variable) {
    return variable->axes && !variable->file;
}

static tw_piece numbers_piece(const double *numbers, int64_t count, bool speaks) {
    return tw_piece_whole(tw_array_packed((void *)numbers, TW_F64, 1, &count), speaks);
}

static void lay_out_pieces(const tw_member *member, tw_piece *piece) {
    const tw_simulation *sim = member->sim;
    const tw_array *field = member->fields;
    int own = tw_ranks_own(member->team->crews.own);
    TW_EACH (variable, sim->pde->variables)
        if (is_output(variable)) *piece++ = (tw_piece){*field++, tw_variable_box(sim, variable->term->id, own)};
    for (int i = 0; i < sim->pde->measures.count; i++) {
        const tw_series *series = &member->series[i];
        *piece++ = numbers_piece(series->times, series->count, !own);
        *piece++ = numbers_piece(series->values, series->count * member->histories[i].width, !own);
    }
    *piece = numbers_piece(member->positions, member->team->dataset.position_count, !own);
}

static tw_status hand_in(tw_desk *desk, const tw_member *member, const notice *n, tw_error *error) {
    const tw_crews *crews = &desk->team->crews;
    lay_out_pieces(member, desk->collector.pieces);
    if (!tw_ranks_own(crews->all)) return collect_and_write(desk, 0, n, member->series, error);
    if (!tw_ranks_own(crews->own))
        tw_requests_wait(crews->all, (tw_request[]){tw_ranks_send(crews->all, 0, TAG_NOTICE, n, sizeof *n)}, 1);
    return tw_serve(&desk->collector, error);
}

tw_status tw_deliver(tw_member *member, bool is_finish, tw_error *error) {
    const tw_simulation *sim = member->sim;
    tw_team *team = member->team;
    tw_array *field = member->fields;
    TW_EACH (variable, sim->pde->variables)
        if (is_output(variable)) *field++ = tw_variable_array(sim, variable->term->id);
    for (int i = 0; i < sim->pde->measures.count; i++) {
        const tw_history *history = &member->histories[i];
        member->series[i] = (tw_series){sim->pde->measures.items[i].every ? history->count : member->frames,
                                        history->times, history->values};
    }
    tw_status status = tw_grid_check(&sim->grid, error);
    if (status == TW_OK && team->job->output_count && !member->positions)
        status = tw_find_positions(member->sim, &team->dataset, &member->positions, error);
    TW_TRY(tw_ranks_agree(team->crews.own, is_finish ? "finish" : "frame", (uint64_t)sim->steps, status, error));
    if (!team->job->output_count) return TW_OK;
    notice n = {member->number, is_finish, tw_simulation_time(sim)};
    if (team->crews.size == 1 && !team->crews.number)
        return write_outputs(
            team, &(tw_snapshot){n.member, n.time, member->fields, member->series, NULL, NULL, member->positions},
            is_finish, error);
    pthread_mutex_lock(&team->desk->talk);
    status = hand_in(team->desk, member, &n, error);
    pthread_mutex_unlock(&team->desk->talk);
    return status;
}

/* A failure goes back to the crew, as its member's. Gives false if none was waiting. */
static bool take_delivery(tw_desk *desk) {
    tw_ranks *all = desk->team->crews.all;
    int from = TW_ANY_RANK;
    notice n = {0};
    if (tw_ranks_own(all) || !tw_ranks_peek(all, &from, TAG_NOTICE, &(size_t){0})) return false;
    tw_requests_wait(all, (tw_request[]){tw_ranks_receive(all, from, TAG_NOTICE, &n, sizeof n)}, 1);
    collect_and_write(desk, from, &n, NULL, NULL);
    return true;
}

/* Every rank of a crew counts its work, so the sums hold that `size` times. */
static void swap_news(tw_desk *desk) {
    tw_team *team = desk->team;
    bool has_asked = desk->round.is_active;
    if (desk->is_over || !tw_request_is_done(team->crews.all, &desk->round)) return;
    desk->is_over = has_asked && desk->heard[BUSY] == 0;
    if (desk->heard[INTERRUPTED] > 0) atomic_store(&team->interrupted, true);
    desk->said[BUSY] = desk->is_busy;
    desk->said[INTERRUPTED] = atomic_load(&team->interrupted);
#pragma omp critical(tw_progress)
    {
        team->other_members_done =
            (int)tw_max((int64_t)(desk->heard[MEMBERS_DONE] / team->crews.size - desk->said[MEMBERS_DONE]), 0);
        team->other_cell_updates = desk->heard[CELL_UPDATES] / team->crews.size - desk->said[CELL_UPDATES];
        desk->said[MEMBERS_DONE] = team->members_done, desk->said[CELL_UPDATES] = team->cell_updates;
    }
    memcpy(desk->heard, desk->said, sizeof desk->heard);
    if (!desk->is_over) desk->round = tw_ranks_combine_later(team->crews.all, TW_REAL_SUM, desk->heard, NEWS);
}

/* Gives the number of deliveries. The limit on them lets rank 0's own crew get on. */
static int attend(tw_desk *desk, double least_interval) {
    int deliveries = 0;
    if (desk->is_over || pthread_mutex_trylock(&desk->talk) != 0) return 0;
    if (tw_seconds() - desk->attended >= least_interval) {
        while (deliveries < 2 * desk->team->crews.count && take_delivery(desk)) deliveries++;
        swap_news(desk);
        desk->attended = tw_seconds();
    }
    pthread_mutex_unlock(&desk->talk);
    return deliveries;
}

void tw_desk_attend(tw_team *team) {
    attend(team->desk, 1e-3);
}

/* MPI would spin, and take a core from those who work. The naps grow while nothing comes. */
static void *attend_until_over(void *context) {
    enum { SHORTEST_NAP = 20000, LONGEST_NAP = 1000000 };
    tw_desk *desk = context;
    tw_team *team = desk->team;
    double shown = tw_seconds();
    for (long nap = SHORTEST_NAP; !desk->is_over;) {
        nap = attend(desk, 0) ? SHORTEST_NAP : tw_min(nap + nap / 4, LONGEST_NAP);
        if (!desk->is_busy && tw_seconds() - shown > 0.02)
            shown = tw_seconds(), tw_show_progress(team, (tw_progress){.fraction = -1, .seconds = shown - team->began});
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
    }
    return NULL;
}

/* If rank 0's own members need no talk, a thread can serve the others at once. Otherwise, they wait for a flush. */
void tw_desk_open(tw_team *team) {
    const tw_crews *crews = &team->crews;
    if (!crews->number && crews->size == 1 && crews->count > 1 && team->job->output_count)
        team->desk->has_clerk = pthread_create(&team->desk->clerk, NULL, attend_until_over, team->desk) == 0;
}

void tw_desk_close(tw_team *team) {
    team->desk->is_busy = false;
    if (team->desk->has_clerk)
        pthread_join(team->desk->clerk, NULL);
    else
        attend_until_over(team->desk);
}
