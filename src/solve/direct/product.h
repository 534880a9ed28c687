/* Dense products in double on a device: through cuBLAS under CUDA, unless they are too small to repay loading it, and
 * otherwise by a tiled kernel of our own. */
#ifndef TW_SOLVE_DIRECT_PRODUCT_H
#define TW_SOLVE_DIRECT_PRODUCT_H

#include "solve/core/device.h"

typedef struct tw_cublas tw_cublas;

/* Opens cuBLAS if a product of so many multiplications would use it, and *blas is still NULL. */
tw_status tw_product_open(tw_device *device, double multiplications, tw_cublas **blas, tw_error *error);
void tw_product_close(tw_device *device, tw_cublas *blas);

tw_status tw_product(const tw_solver_device *gpu, const tw_cublas *blas, tw_product_record size, tw_address a,
                     tw_address b, tw_address c, tw_error *error);

#endif
