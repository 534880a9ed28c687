/* Changes to a model that leave it grammatical. Changes to single bytes seldom get past the parser. */
#include "mutate.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"

/* In a pattern, # is the word that it replaces, $ another word of the model, @ an axis and ? a number. */
// clang-format off
static const char *const operands[] = {
    "$", "?", "?", "(#*$)", "(#+$)", "(#/$)", "(#^?)", "(-#)", "(#<$)", "#[@+?]", "#[@-1/2]", "#(@=?)", "#(x=$,y=?)",
    "#(x=linspace(?,?,?))", "d(#,@)", "d(#,@,@)", "d(#,t)", "dn(#)", "laplace(#)", "div($*grad(#))", "harmonic(#)",
    "dot(grad(#),grad($))", "advect($,#,@)", "previous(#)", "mean(#)", "max(#)", "integral(#)", "max(#,$)", "exp(#)", "tanh(#)", "round(#)", "log(#)", "sqrt(#)", "clamp(#,?,$)", "(not #)",
    "where($,#,?)", "mod(#,?)", "(#*delta(@=?))", "(#*delta(@=$))", "(#+noise())", "uniform()", "index(@)", "count(@)",
    "t", "dt", "step", "@", "d@", "resample(load(\"data/layers.npy\"))", "size(\"data/layers.npy\",?)"};
static const char *const statements[] = {
    "param P = $", "let L = $*$", "let F(a, b) = d(a,b)*$", "field U = $", "field V staggered @ = $",
    "field W over @ = $", "scalar S = $", "axis z from ? to ? cells 3", "axis y from ? by ? points 4 periodic",
    "at walls: $ = $", "at @: dn($) = $", "at @.min: hold $", "at @.max: free $", "at @: $*dn($) = $",
    "inside $ > ?: $ = $", "next $ = $", "next $, $ = $, $", "d($,t) = $", "d($,t,t) = $", "initial d($,t) = $",
    "solve $: laplace($) = $", "solve $: $ - d($,@,@) = $", "measure M = $(x=?) every $", "measure N = sum($)",
    "stop when max($) > ? every ? steps", "expect $ < $", "set dt = $", "set dt = ?", "set start = ?", "set every = ?",
    "set seed = ?", "set order = 16", "set order = 4", "set precision = f16", "set tolerance = ?", "set steps = ?",
    "set method = adi", "set method = implicit", "set method = adaptive", "set method = leapfrog",
    "set solver = multigrid", "set solver = tridiagonal", "set solver = direct"};
static const char *const numbers[] = {"0", "1", "2", "3", "0.5", "(-1)", "7", "1000", "1e6", "2^31", "2^53", "1e19",
                                      "1e308", "(-1e308)", "1e-308", "(0/0)", "(1/0)"};
// clang-format on

typedef struct editor {
    const char *text;
    size_t size;
    uint64_t seed;
} editor;

typedef struct span {
    size_t first, end;
} span;

static size_t pick(editor *e, size_t count) {
    e->seed = tw_hash_word(e->seed, 1);
    return e->seed % count;
}
#define ANY(e, list) (list)[pick(e, TW_COUNT(list))]

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

static bool is_in_line(char c) {
    return c != '\n';
}

static span around(const editor *e, size_t at, bool (*belongs)(char)) {
    span s = {at, at};
    while (s.first && belongs(e->text[s.first - 1])) s.first--;
    while (s.end < e->size && belongs(e->text[s.end])) s.end++;
    return s;
}

/* A name or number that follows an operator or a bracket, is not called, and is not in a comment. Empty if none is
 * found. */
static span any_operand(editor *e) {
    for (int tries = 0; tries < 100; tries++) {
        span word = around(e, pick(e, e->size), is_in_word);
        size_t line = around(e, word.first, is_in_line).first, before = word.first;
        while (before > line && e->text[before - 1] == ' ') before--;
        if (word.end > word.first && word.end < e->size && e->text[word.end] != '(' && before > line &&
            strchr("=+-*/^(,<>", e->text[before - 1]) && !memchr(e->text + line, '#', before - line))
            return word;
    }
    return (span){0};
}

static void copy(const editor *e, span s, tw_text *to) {
    tw_text_add(to, "%.*s", (int)(s.end - s.first), e->text + s.first);
}

static void expand(editor *e, const char *pattern, span replaced, tw_text *to) {
    for (const char *c = pattern; *c; c++)
        if (*c == '#' || *c == '$')
            copy(e, *c == '#' ? replaced : any_operand(e), to);
        else if (*c == '?')
            tw_text_add(to, "%s", ANY(e, numbers));
        else
            tw_text_add(to, "%c", *c == '@' ? "xxyyz"[pick(e, 5)] : *c);
}

size_t mutate_model(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    editor e = {(const char *)bytes, size, seed};
    size_t kind = pick(&e, 8);
    span old = kind < 5 ? any_operand(&e) : around(&e, pick(&e, size), is_in_line);
    tw_text text = {0};
    copy(&e, (span){0, kind == 5 || kind == 6 ? old.end : old.first}, &text);
    if (kind < 5) expand(&e, ANY(&e, operands), old, &text);
    if (kind == 5 || kind == 6) tw_text_add(&text, "\n"), expand(&e, ANY(&e, statements), old, &text);
    copy(&e, (span){old.end, size}, &text);
    if (text.length && text.length <= capacity) memcpy(bytes, text.data, size = text.length);
    free(text.data);
    return size;
}
