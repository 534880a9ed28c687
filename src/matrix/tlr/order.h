/* The ordering of a matrix's rows or columns by where they lie. */
#ifndef TW_MATRIX_TLR_ORDER_H
#define TW_MATRIX_TLR_ORDER_H

#include "matrix/tlr/layout.h"

/* Sets the side's order from a caller's points, if there are any. `what` is "rows" or "columns". */
tw_status tw_side_sort(tw_side *side, const tw_ndarray *points, const char *what, tw_error *error);

#endif
