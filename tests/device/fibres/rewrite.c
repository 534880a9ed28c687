/* Rewrites the parts of CUDA text that no macro can turn into host C++, a token at a time. */
#include "rewrite.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " \t\n");
}

/* A name or number, a quoted literal, or one character. */
static const char *token_end(const char *at) {
    const char *end = at + (*at != 0);
    if (*at == '"' || *at == '\'') {
        while (*end && *end != *at) end += *end == '\\' && end[1] ? 2 : 1;
        return end + (*end != 0);
    }
    if (isalnum((unsigned char)*at) || *at == '_')
        while (isalnum((unsigned char)*end) || *end == '_') end++;
    return end;
}

static const char *next_token(const char *at) {
    return skip_spaces(token_end(at));
}

static bool is(const char *at, const char *word) {
    return (size_t)(token_end(at) - at) == strlen(word) && !strncmp(at, word, strlen(word));
}

/* Just past the parenthesis that closes the one here. */
static const char *group_end(const char *at) {
    int depth = 0;
    do {
        depth += (*at == '(') - (*at == ')');
        at = token_end(at);
    } while (*at && depth);
    return at;
}

static void add(tw_text *out, const char *start, const char *end) {
    tw_text_add(out, "%.*s", (int)(end - start), start);
}

/* asm volatile("text" : "=r"(a) : "r"(b) : "memory")  becomes  fibre_asm("text", (a), fibre_input(b)). */
static const char *rewrite_asm(const char *at, tw_text *out) {
    while (*at && *at != '(') at = next_token(at);
    const char *end = group_end(at);
    tw_text_add(out, "fibre_asm(");
    for (at = next_token(at); *at == '"'; at = next_token(at)) add(out, at, token_end(at));
    while (at < end) {
        const char *operand = next_token(at);
        if (*at == '"' && *operand == '(') {
            tw_text_add(out, strchr("=+", at[1]) ? ", " : ", fibre_input");
            add(out, operand, group_end(operand));
            operand = group_end(operand);
        }
        at = operand;
    }
    tw_text_add(out, ")");
    return end;
}

static const char *rewrite_dynamic_shared(const char *at, tw_text *out) {
    const char *rest = next_token(next_token(at)), *end = rest + strcspn(rest, ";");
    tw_text_add(out, "extern ");
    add(out, rest, end);
    tw_text_add(out, " __asm__(\"fibre_dynamic_shared\")");
    return end;
}

static void list_kernel(const char *at, tw_text *kernels) {
    const char *bounds = "(1024)";
    for (; *at && (*next_token(at) != '(' || is(at, "__launch_bounds__")); at = next_token(at))
        if (is(at, "__launch_bounds__")) {
            bounds = next_token(at);
            at = group_end(bounds) - 1;
        }
    tw_text_add(kernels, "FIBRE_KERNEL(%.*s, fibre_first%.*s)\n", (int)(token_end(at) - at), at,
                (int)(group_end(bounds) - bounds), bounds);
}

void fibre_rewrite(const char *source, tw_text *out) {
    tw_text kernels = {0};
    const char *copied = source;
    for (const char *at = skip_spaces(source); *at;) {
        bool is_asm = is(at, "asm") || is(at, "__asm__");
        if (is(at, "__global__")) list_kernel(at, &kernels);
        if (is_asm || (is(at, "extern") && is(next_token(at), "__shared__"))) {
            add(out, copied, at);
            at = copied = is_asm ? rewrite_asm(at, out) : rewrite_dynamic_shared(at, out);
        } else {
            at = next_token(at);
        }
    }
    tw_text_add(out, "%s\n%s", copied, kernels.data ? kernels.data : "");
    free(kernels.data);
}
