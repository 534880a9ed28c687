/* The state of a control loop. */
#ifndef TW_APPS_AO_LOOP_H
#define TW_APPS_AO_LOOP_H

#include "tilewave_ao.h"

typedef struct tw_ao_matrix {
    tw_tlr_product *product;
    tw_tlr_operation operation;
} tw_ao_matrix;

struct tw_ao_loop {
    tw_ao_law law;
    int64_t slopes, actuators;
    int delay;
    float gain, memory, stroke; /* `memory` multiplies the last command */
    tw_ao_matrix control, interaction;
    tw_ndarray reference;
    float *error;   /* the slopes that R is given */
    float *history; /* a ring of delay + 1 commands, so that a new one overwrites none that is needed */
    int64_t frame;
    bool has_moved; /* some correction since the start was not zero */
};

/* c[k - age], where k is the frame to come. */
static inline float *tw_ao_command(const tw_ao_loop *loop, int age) {
    return loop->history + (loop->frame + loop->delay + 1 - age) % (loop->delay + 1) * loop->actuators;
}

/* D c[k - delay]: what the mirror adds to the slopes of the frame to come. */
tw_status tw_ao_mirror_slopes(const tw_ao_loop *loop, float *slopes, tw_error *error);

#endif
