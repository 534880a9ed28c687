/* The I/O server. Rank 0 writes every output. The first rank of a group that has a frame sends it a write request, and
 * rank 0 then collects the arrays from that group's ranks (collect.h). Where it can, rank 0 serves requests on a thread
 * of its own.
 *
 * The groups also share their progress and any interruption, through a non-blocking allreduce over all the ranks. That
 * is repeated until it shows that no rank is busy. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "array/slabs.h"
#include "base/host.h"
#include "job/collect.h"
#include "job/frame_writer.h"
#include "job/positions.h"
#include "sim/shown.h"

enum { TAG_REQUEST = 410 };
enum { BUSY, INTERRUPTED, MEMBERS_DONE, CELL_UPDATES, STATUS_NUMBERS };

/* A group's first rank sends this to rank 0, which then collects these arrays: the fields, each measure's times and
 * values, and the positions. */
typedef struct write_request {
    int member, is_finish;
    double time;
} write_request;

typedef struct tw_io_server {
    tw_ensemble *ensemble;
    pthread_mutex_t mpi_lock; /* held by the one thread that may call MPI */
    tw_collector collector;
    tw_request allreduce;
    double own_status[STATUS_NUMBERS], summed_status[STATUS_NUMBERS], served_at;
    atomic_bool is_busy, is_over;
    /* On rank 0 */
    pthread_t thread;
    bool has_thread;
    tw_array *outlines;
    tw_series *series;
    double *positions;
    tw_history **remote_histories; /* by member: the records so far of one that runs elsewhere */
} tw_io_server;

static bool is_one_group(const tw_rank_groups *groups) {
    return groups->size == tw_ranks_count(groups->all);
}

tw_status tw_io_server_create(tw_ensemble *ensemble, tw_error *error) {
    const tw_dataset *dataset = &ensemble->dataset;
    tw_io_server *server = calloc(1, sizeof *server);
    ensemble->server = server;
    if (!server) return tw_fail_memory(error);
    *server = (tw_io_server){.ensemble = ensemble, .mpi_lock = PTHREAD_MUTEX_INITIALIZER, .is_busy = true};
    server->is_over = is_one_group(&ensemble->groups);
    server->outlines = calloc((size_t)tw_dataset_arrays(dataset) + 1, sizeof *server->outlines);
    server->series = calloc((size_t)dataset->measure_count + 1, sizeof *server->series);
    server->remote_histories = calloc((size_t)ensemble->members, sizeof(tw_history *));
    server->positions = calloc((size_t)dataset->position_count + 1, sizeof *server->positions);
    if (!server->outlines || !server->series || !server->positions || !server->remote_histories)
        return tw_fail_memory(error);
    return tw_collector_create(&server->collector, ensemble->groups.all, ensemble->groups.size,
                               tw_dataset_arrays(dataset) + 2 * dataset->measure_count + 1, error);
}

static void forget(tw_io_server *server, int member) {
    tw_histories_free(server->remote_histories[member], server->ensemble->dataset.measure_count);
    server->remote_histories[member] = NULL;
}

void tw_io_server_destroy(tw_io_server *server) {
    if (!server) return;
    for (int member = 0; server->remote_histories && member < server->ensemble->members; member++)
        forget(server, member);
    tw_collector_release(&server->collector);
    pthread_mutex_destroy(&server->mpi_lock);
    free(server->positions);
    free(server->outlines);
    free(server->series);
    free(server->remote_histories);
    free(server);
}

static void collect_numbers(tw_io_server *server, int array, int64_t first, int64_t end, double *numbers) {
    for (; first < end; first += TW_MOST_FETCHED) {
        tw_box box = {{first, 0, 0}, {tw_min(end, first + TW_MOST_FETCHED), 1, 1}};
        memcpy(numbers + first, tw_collect_box(&server->collector, array, &box).data,
               (size_t)tw_box_count(&box) * sizeof *numbers);
    }
}

/* Fetches the records of measures that rank 0 does not have yet. */
static tw_status collect_series(tw_io_server *server, int member, tw_error *error) {
    const tw_dataset *dataset = &server->ensemble->dataset;
    if (!server->remote_histories[member])
        server->remote_histories[member] = calloc((size_t)dataset->measure_count + 1, sizeof(tw_history));
    if (!server->remote_histories[member]) return tw_fail_memory(error);
    for (int i = 0; i < dataset->measure_count; i++) {
        tw_history *history = &server->remote_histories[member][i];
        int times = tw_dataset_arrays(dataset) + 2 * i;
        int64_t count = tw_collect_outline(&server->collector, times).shape[0],
                width = tw_max(dataset->measures[i].length, 1);
        history->width = width;
        TW_TRY(tw_history_reserve(history, count, error));
        collect_numbers(server, times, history->count, count, history->times);
        collect_numbers(server, times + 1, history->count * width, count * width, history->values);
        history->count = count;
        server->series[i] = (tw_series){count, history->times, history->values};
    }
    return TW_OK;
}

/* `series` is null if the member runs on another group than rank 0's. */
static tw_status collect_and_write(tw_io_server *server, int first, const write_request *n, const tw_series *series,
                                   tw_error *error) {
    tw_error why = {""};
    tw_collect_begin(&server->collector, first);
    for (int i = 0; i < tw_dataset_arrays(&server->ensemble->dataset); i++)
        server->outlines[i] = tw_collect_outline(&server->collector, i);
    tw_snapshot snapshot = {
        n->member,          n->time,          server->outlines, series ? series : server->series, tw_collect_box,
        &server->collector, server->positions};
    collect_numbers(server, server->collector.arrays - 1, 0, server->ensemble->dataset.position_count,
                    server->positions);
    tw_status status = series ? TW_OK : collect_series(server, n->member, &why);
    if (status == TW_OK) status = tw_write_outputs(server->ensemble, &snapshot, n->is_finish, &why);
    tw_collect_end(&server->collector, status, &why);
    if (n->is_finish) forget(server, n->member);
    return status == TW_OK ? TW_OK : tw_fail(error, status, "%s", why.message);
}

static tw_holding numbers_piece(const double *numbers, int64_t count, bool is_root) {
    return tw_holding_whole(tw_array_packed((void *)numbers, TW_F64, 1, &count), is_root);
}

static void lay_out_pieces(const tw_member *member, tw_holding *piece) {
    const tw_simulation *sim = member->sim;
    int own = tw_ranks_own(member->ensemble->groups.own);
    for (int i = 0; i < sim->pde->shown.count; i++)
        *piece++ = (tw_holding){member->fields[i], tw_shown_box(sim, i, own)};
    for (int i = 0; i < sim->pde->measures.count; i++) {
        const tw_series *series = &member->series[i];
        *piece++ = numbers_piece(series->times, series->count, !own);
        *piece++ = numbers_piece(series->values, series->count * member->histories[i].width, !own);
    }
    *piece = numbers_piece(member->positions, member->ensemble->dataset.position_count, !own);
}

static tw_status send_to_server(tw_io_server *server, const tw_member *member, const write_request *n,
                                tw_error *error) {
    const tw_rank_groups *groups = &server->ensemble->groups;
    lay_out_pieces(member, server->collector.pieces);
    if (!tw_ranks_own(groups->all)) return collect_and_write(server, 0, n, member->series, error);
    if (!tw_ranks_own(groups->own))
        tw_requests_wait(groups->all, (tw_request[]){tw_ranks_send(groups->all, 0, TAG_REQUEST, n, sizeof *n)}, 1);
    return tw_serve(&server->collector, error);
}

tw_status tw_deliver(tw_member *member, bool is_finish, tw_error *error) {
    const tw_simulation *sim = member->sim;
    tw_ensemble *ensemble = member->ensemble;
    if (ensemble->job->output_count) TW_TRY(tw_compute_shown(member->sim, error));
    for (int i = 0; i < sim->pde->shown.count; i++) member->fields[i] = tw_shown_points(sim, i);
    for (int i = 0; i < sim->pde->measures.count; i++) {
        const tw_history *history = &member->histories[i];
        member->series[i] = (tw_series){sim->pde->measures.items[i].every ? history->count : member->frames,
                                        history->times, history->values};
    }
    tw_status status = tw_grid_check(&sim->exec->grid, error);
    if (status == TW_OK && ensemble->job->output_count && !member->positions)
        status = tw_find_positions(member->sim, &ensemble->dataset, &member->positions, error);
    TW_TRY(tw_ranks_agree(ensemble->groups.own, is_finish ? "finish" : "frame", (uint64_t)sim->steps, status, error));
    if (!ensemble->job->output_count) return TW_OK;
    write_request n = {member->number, is_finish, tw_simulation_time(sim)};
    if (ensemble->groups.size == 1 && !ensemble->groups.number) {
        tw_snapshot snapshot = {n.member, n.time, member->fields, member->series, NULL, NULL, member->positions};
        if (!is_finish && ensemble->members == 1) return tw_write_frame(member, &snapshot, error);
        return tw_write_outputs(ensemble, &snapshot, is_finish, error);
    }
    pthread_mutex_lock(&ensemble->server->mpi_lock);
    status = send_to_server(ensemble->server, member, &n, error);
    pthread_mutex_unlock(&ensemble->server->mpi_lock);
    return status;
}

/* Gives false if no request was waiting. A failure to write is sent back to the group, and fails its member. */
static bool serve_request(tw_io_server *server) {
    tw_ranks *all = server->ensemble->groups.all;
    int from = TW_ANY_RANK;
    write_request n = {0};
    if (tw_ranks_own(all) || !tw_ranks_peek(all, &from, TAG_REQUEST, &(size_t){0})) return false;
    tw_requests_wait(all, (tw_request[]){tw_ranks_receive(all, from, TAG_REQUEST, &n, sizeof n)}, 1);
    collect_and_write(server, from, &n, NULL, NULL);
    return true;
}

/* Every rank of a group counts its work, so the sums hold that `size` times. */
static void exchange_status(tw_io_server *server) {
    tw_ensemble *ensemble = server->ensemble;
    bool has_asked = server->allreduce.is_active;
    if (server->is_over || !tw_request_is_done(ensemble->groups.all, &server->allreduce)) return;
    server->is_over = has_asked && server->summed_status[BUSY] == 0;
    if (server->summed_status[INTERRUPTED] > 0) atomic_store(&ensemble->interrupted, true);
    server->own_status[BUSY] = server->is_busy;
    server->own_status[INTERRUPTED] = atomic_load(&ensemble->interrupted);
#pragma omp critical(tw_progress)
    {
        ensemble->other_members_done = (int)tw_max(
            (int64_t)(server->summed_status[MEMBERS_DONE] / ensemble->groups.size - server->own_status[MEMBERS_DONE]),
            0);
        ensemble->other_cell_updates =
            server->summed_status[CELL_UPDATES] / ensemble->groups.size - server->own_status[CELL_UPDATES];
        server->own_status[MEMBERS_DONE] = ensemble->members_done;
        server->own_status[CELL_UPDATES] = ensemble->cell_updates;
    }
    memcpy(server->summed_status, server->own_status, sizeof server->summed_status);
    if (!server->is_over)
        server->allreduce =
            tw_ranks_start_allreduce(ensemble->groups.all, TW_ALLREDUCE_SUM, server->summed_status, STATUS_NUMBERS);
}

/* Gives the number of deliveries. They are limited, so that rank 0's own member is not starved. */
static int poll_once(tw_io_server *server, double least_interval) {
    int deliveries = 0;
    if (server->is_over || pthread_mutex_trylock(&server->mpi_lock) != 0) return 0;
    if (tw_seconds() - server->served_at >= least_interval) {
        while (deliveries < 2 * server->ensemble->groups.count && serve_request(server)) deliveries++;
        exchange_status(server);
        server->served_at = tw_seconds();
    }
    pthread_mutex_unlock(&server->mpi_lock);
    return deliveries;
}

void tw_io_server_poll(tw_ensemble *ensemble) {
    poll_once(ensemble->server, 1e-3);
}

/* A blocking MPI call would spin, and take a core from the members. So this polls, with sleeps that grow while no
 * request comes. */
static void *poll_until_over(void *context) {
    enum { SHORTEST_NAP = 20000, LONGEST_NAP = 1000000 };
    tw_io_server *server = context;
    tw_ensemble *ensemble = server->ensemble;
    double shown = tw_seconds();
    for (long nap = SHORTEST_NAP; !server->is_over;) {
        nap = poll_once(server, 0) ? SHORTEST_NAP : tw_min(nap + nap / 4, LONGEST_NAP);
        if (!server->is_busy && tw_seconds() - shown > 0.02) {
            shown = tw_seconds();
            tw_show_progress(ensemble, (tw_progress){.fraction = -1, .seconds = shown - ensemble->began});
        }
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
    }
    return NULL;
}

/* If rank 0's own members make no MPI calls, an I/O thread can serve the other groups at once. Otherwise they wait
 * until rank 0 next polls, after a flush. */
void tw_io_server_open(tw_ensemble *ensemble) {
    const tw_rank_groups *groups = &ensemble->groups;
    if (!groups->number && groups->size == 1 && groups->count > 1 && ensemble->job->output_count)
        ensemble->server->has_thread =
            pthread_create(&ensemble->server->thread, NULL, poll_until_over, ensemble->server) == 0;
}

void tw_io_server_close(tw_ensemble *ensemble) {
    ensemble->server->is_busy = false;
    if (ensemble->server->has_thread)
        pthread_join(ensemble->server->thread, NULL);
    else
        poll_until_over(ensemble->server);
}
