/* Compiles only if device/cuda_api.h agrees with the toolkit's headers. */
#include <cuda.h>
#include <nvrtc.h>

#include "device/cuda_api.h"

#define SPELLING(name) #name
/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters bring their own */
#define CHECK_FUNCTION(name, parameters)                                                                               \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), unsigned parameters), #name " has other arguments"); \
    _Static_assert(sizeof #name == sizeof SPELLING(name), "the header renames " #name);
/* NOLINTEND(bugprone-macro-parentheses) */
#define CHECK_CONSTANT(name, value) _Static_assert((name) == (value), #name " has another value");

TW_CUDA_FUNCTIONS(CHECK_FUNCTION)
TW_NVRTC_FUNCTIONS(CHECK_FUNCTION)
TW_CUDA_CONSTANTS(CHECK_CONSTANT)

int main(void) {
    return CUDA_SUCCESS | NVRTC_SUCCESS;
}
