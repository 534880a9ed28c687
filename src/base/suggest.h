/* Finding the name that a user probably meant. */
#ifndef TW_BASE_SUGGEST_H
#define TW_BASE_SUGGEST_H

/* Keeps the nearest of the names that it is offered. It starts as {.word = the unknown name}. */
typedef struct tw_suggestion {
    const char *word;
    int distance;
    char hint[300]; /* "; did you mean 'NAME'?", or empty while nothing is near */
} tw_suggestion;

void tw_suggest(tw_suggestion *suggestion, const char *candidate);

#endif
