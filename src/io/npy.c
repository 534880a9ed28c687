#include "io/npy.h"

/* Version 1, to the byte as NumPy writes it: other programs' readers often know only that spelling. */
void tw_npy_write_header(FILE *file, char kind, size_t size, int rank, const int64_t *shape) {
    const char *order = size == 1 ? "|" : __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "<" : ">";
    int length = fprintf(file, "\x93NUMPY%c%c%c%c{'descr': '%s%c%zu', 'fortran_order': False, 'shape': (", 1, 0,
                         TW_NPY_HEADER_BYTES - 10, 0, order, kind, size);
    for (int axis = 0; axis < rank; axis++) length += fprintf(file, "%s%ld", axis ? ", " : "", (long)shape[axis]);
    fprintf(file, "%-*s\n", TW_NPY_HEADER_BYTES - length - 1, rank == 1 ? ",), }" : "), }");
}
