/* Finds the known word nearest to a misspelt one, by edit distance. */
#include "base/suggest.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

enum { LONGEST = 64, EDIT = 4 }; /* a change of case costs 1 */

static int replacement_cost(char a, char b) {
    char lower = (char)(a | 0x20);
    if (a == b) return 0;
    bool differs_in_case = lower == (b | 0x20) && lower >= 'a' && lower <= 'z';
    return differs_in_case ? 1 : EDIT;
}

/* Edit distance, in which swapping two neighbours is one edit. */
static int distance(const char *a, int m, const char *b, int n) {
    int64_t cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= m; i++)
        for (int j = 0; j <= n; j++) {
            int64_t best = (int64_t)EDIT * (i + j);
            if (i && j) best = tw_min(cost[i - 1][j], cost[i][j - 1]) + EDIT;
            if (i && j) best = tw_min(best, cost[i - 1][j - 1] + replacement_cost(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = tw_min(best, cost[i - 2][j - 2] + EDIT);
            cost[i][j] = best;
        }
    return (int)cost[m][n];
}

void tw_suggest(tw_suggestion *suggestion, const char *candidate) {
    int m = (int)strlen(suggestion->word), n = (int)strlen(candidate);
    if (m > LONGEST || n > LONGEST || m > n + 3 || n > m + 3) return;
    int found = distance(suggestion->word, m, candidate, n);
    int allowed = m < 3 ? EDIT - 1 : EDIT * (1 + m / 5) + 1;
    if (found > allowed || (suggestion->hint[0] && found >= suggestion->distance)) return;
    suggestion->distance = found;
    snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%s'?", candidate);
}
