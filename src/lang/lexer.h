/* Model text as tokens. A lexer is a small value: copy it to look ahead, or to read a function's body again. */
#ifndef TW_LANG_LEXER_H
#define TW_LANG_LEXER_H

#include "base/unit.h"

typedef enum tw_token_kind {
    TW_TOKEN_END_OF_TEXT,
    TW_TOKEN_END_OF_LINE,
    TW_TOKEN_NUMBER,
    TW_TOKEN_STRING,
    TW_TOKEN_NAME,
    TW_TOKEN_SYMBOL /* punctuation, and the words `and`, `or` and `not` */
} tw_token_kind;

enum { TW_LONGEST_NAME = 255 };

typedef struct tw_token {
    tw_token_kind kind;
    const char *at, *end;
    const char *symbol; /* in its standard spelling */
    double number;
} tw_token;

typedef struct tw_lexer {
    tw_token token;
    const char *previous_end, *limit;
    int open_brackets;
} tw_lexer;

tw_lexer tw_lexer_start(tw_unit *unit, tw_source source);
void tw_lexer_advance(tw_unit *unit, tw_lexer *lexer);

/* Whether the token is this symbol, or this name. */
bool tw_token_is(const tw_token *token, const char *text);

#endif
