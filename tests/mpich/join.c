/* Joins the other processes, and prints how many a sum over them counts. */
#include <stdio.h>

#include "ranks/ranks.h"

int main(void) {
    tw_ranks *ranks = NULL;
    tw_error error;
    if (tw_ranks_join(&ranks, &error) != TW_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    int64_t count = 1;
    tw_ranks_allreduce(ranks, TW_ALLREDUCE_INT_SUM, &count, 1);
    printf("%lld\n", (long long)count);
    tw_ranks_destroy(ranks);
    return 0;
}
