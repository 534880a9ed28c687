/* What a reduction has gathered so far, whichever back end gathered it. */
#ifndef TW_BACKEND_TOTAL_H
#define TW_BACKEND_TOTAL_H

#include "ir/program.h"

enum { TW_TOTAL_LIMBS = 70, TW_SUM_LANES = 16 };

/* A fixed-point number wide enough for any double: 32 bits a limb, with room to put off the carries. */
typedef struct tw_total {
    int64_t limbs[TW_TOTAL_LIMBS];
    double unbounded; /* the sum of infinities and NaNs */
    double extreme;   /* the greatest value, or for a minimum the greatest of their negatives */
    /* Null, unless the call's rows lie within one chunk, which may begin or end outside it. Then it has the running
     * sums of each row's lanes. Only back ends on the host take such calls. */
    double *lanes;
} tw_total;

void tw_total_add(tw_total *total, const tw_total *more);

double tw_total_result(tw_total *total, const tw_task *task);

#endif
