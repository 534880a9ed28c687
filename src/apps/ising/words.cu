/* What rule.h needs, for a device thread that holds one word. */
typedef unsigned word;

#define TW_UNROLL _Pragma("unroll")
#define splat(x) ((word)(x))
#define if_shared(a, b, yes, no) ((a) & (b) ? (yes) : (no))
#define if_below(a, b, yes) ((a) < (b) ? (yes) : 0U)
#define is_any(a) ((a) != 0)
#define count_ones(a) ((word)tw_count_ones(a))
