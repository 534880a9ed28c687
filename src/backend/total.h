/* What a reduction has gathered so far, whichever back end gathered it. */
#ifndef TW_BACKEND_TOTAL_H
#define TW_BACKEND_TOTAL_H

#include "ir/program.h"

enum { TW_TOTAL_LIMBS = 70 };

/* A fixed-point number wide enough for any double: 32 bits a limb, with room to put off the carries. */
typedef struct tw_total {
    int64_t limbs[TW_TOTAL_LIMBS];
    double unbounded; /* the sum of infinities and NaNs */
    double extreme;   /* the greatest value, or for a minimum the greatest of their negatives */
} tw_total;

double tw_total_result(tw_total *total, const tw_task *task);

#endif
