/* Autotuning by hill climbing. The best tiling so far takes turns with a neighbour of it, on the run's own steps,
 * until no move has helped for a whole round. */
#include "backend/cpu/tuner.h"

#include <math.h>

#include "base/cache.h"

/* The first goes to the rival. Each of the others doubles (1) or halves (-1) some sizes, and the first two of those
 * keep the tile's bytes the same. */
static const struct move {
    int steps, rows, width, length;
} moves[] = {{0},           {1, 0, -1, 0}, {-1, 0, 1, 0}, {0, 0, 1, 0}, {0, 0, -1, 0}, {1, 0, 0, 0},
             {-1, 0, 0, 0}, {0, 1, 0, 0},  {0, -1, 0, 0}, {0, 0, 0, 1}, {0, 0, 0, -1}};

enum { MOVES = TW_COUNT(moves), WINS_NEEDED = 2 };

static const double shortest_sample = 0.03, shortest_run = 0.25, least_gain = 0.03, most_lost_share = 0.04;

tw_tuner tw_tuner_start(const tw_tiling *tiling, const tw_tiling *rival, const tw_tiling *largest) {
    return (tw_tuner){.now = *tiling, .found = {*tiling, *rival}, .largest = *largest, .last_pace = INFINITY};
}

static bool resize(int64_t *size, int direction, int64_t largest) {
    int64_t old = tw_min(*size, largest);
    if (!direction) return true;
    if (direction > 0)
        *size = tw_min(2 * old, largest);
    else if (old >= 8)
        *size = (old / 2 + 3) / 4 * 4;
    else
        *size = (old + 1) / 2;
    return *size != old;
}

/* False if some size cannot change in that way. */
static bool make_move(const tw_tuner *tuner, tw_tiling *tiling) {
    const struct move *move = &moves[tuner->found.move];
    const tw_tiling *largest = &tuner->largest;
    if (move == moves) {
        *tiling = tuner->found.rival;
        return tiling->steps;
    }
    if (move->width && tiling->width == TW_WHOLE_ROWS) return false;
    int64_t steps = tiling->steps;
    bool is_made = resize(&steps, move->steps, largest->steps) && resize(&tiling->rows, move->rows, largest->rows) &&
                   resize(&tiling->width, move->width, largest->width) &&
                   resize(&tiling->length, move->length, largest->length);
    tiling->steps = (int)steps;
    return is_made;
}

static void give_up_move(tw_tuner *tuner) {
    tuner->found.move = (tuner->found.move + 1) % MOVES;
    tuner->found.failures++;
    tuner->wins = 0;
}

static void start_trial(tw_tuner *tuner) {
    for (; tuner->found.failures < MOVES; give_up_move(tuner)) {
        tw_tiling trial = tuner->found.best;
        if (!make_move(tuner, &trial)) continue;
        tuner->now = trial;
        tuner->is_trying = true;
        return;
    }
}

static void judge_trial(tw_tuner *tuner, double pace) {
    if (pace > (1 - least_gain) * tuner->best_pace) {
        give_up_move(tuner);
    } else {
        tuner->wins++;
    }
    if (tuner->wins == WINS_NEEDED) {
        if (!tuner->found.move) tuner->found.rival = tuner->found.best;
        tuner->found.best = tuner->now;
        tuner->found.failures = tuner->wins = 0;
        tuner->last_pace = pace;
    }
    tuner->now = tuner->found.best;
    tuner->is_trying = false;
    tuner->has_changed = true;
}

/* Trials take turns with the best so far. Noise only ever slows a sample, so a trial must beat the faster of the best's
 * last two, and do it twice. After a slow trial, the next waits until the loss is a small share of the run. */
void tw_tuner_observe(tw_tuner *tuner, double seconds, double work) {
    tuner->seconds += seconds;
    tuner->work += work;
    tuner->age += seconds;
    if (tuner->found.failures >= MOVES || tuner->seconds < shortest_sample) return;
    double pace = tuner->seconds / tuner->work;
    if (tuner->is_trying) tuner->lost_seconds += fmax(0, pace - tuner->best_pace) * tuner->work;
    tuner->seconds = tuner->work = 0;
    if (tuner->is_trying) {
        judge_trial(tuner, pace);
        return;
    }
    tuner->best_pace = fmin(pace, tuner->last_pace);
    tuner->last_pace = pace;
    if (tuner->age >= shortest_run && tuner->lost_seconds <= most_lost_share * tuner->age) start_trial(tuner);
}

static tw_cache_key entry_for(uint64_t key) {
    return tw_cache_make_key(tw_cache_hash_processor(key), "", "tiles");
}

void tw_tuner_recall(tw_tuner *tuner, uint64_t key) {
    tw_cache_key name = entry_for(key);
    tw_cache_load_value(&name, &tuner->found, sizeof tuner->found);
    tuner->now = tuner->found.best;
}

void tw_tuner_remember(const tw_tuner *tuner, uint64_t key) {
    if (!tuner->has_changed) return;
    tw_cache_key name = entry_for(key);
    tw_cache_store(&name, &tuner->found, sizeof tuner->found);
}
