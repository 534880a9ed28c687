/* Compiles only if device/opencl_api.h agrees with Khronos's header. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "device/opencl_api.h"

#define CHECK_FUNCTION(result, name, parameters)                                                                       \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name " has other arguments");
#define CHECK_CONSTANT(name, value) _Static_assert((name) == (value), #name " has another value");

TW_OPENCL_FUNCTIONS(CHECK_FUNCTION)
TW_OPENCL_CONSTANTS(CHECK_CONSTANT)

int main(void) {
    return CL_SUCCESS;
}
