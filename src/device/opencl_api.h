/* The part of OpenCL 1.2 that is used, so that the build needs no header of it. tests/device/check_opencl_api.c holds
 * all of this against the real one. */
#ifndef TW_DEVICE_OPENCL_API_H
#define TW_DEVICE_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;

#define TW_CL_EVENTS unsigned event_count, const cl_event *after, cl_event *event
#define TW_CL_ANSWER size_t size, void *value, size_t *needed

#define TW_OPENCL_FUNCTIONS(F)                                                                                         \
    F(int, clGetPlatformIDs, (unsigned most, cl_platform_id *platforms, unsigned *count))                              \
    F(int, clGetDeviceIDs,                                                                                             \
      (cl_platform_id platform, uint64_t type, unsigned most, cl_device_id *devices, unsigned *count))                 \
    F(int, clGetDeviceInfo, (cl_device_id device, unsigned what, TW_CL_ANSWER))                                        \
    F(cl_context, clCreateContext,                                                                                     \
      (const intptr_t *properties, unsigned count, const cl_device_id *devices,                                        \
       void (*notify)(const char *, const void *, size_t, void *), void *user, int *result))                           \
    F(int, clReleaseContext, (cl_context context))                                                                     \
    F(cl_command_queue, clCreateCommandQueue,                                                                          \
      (cl_context context, cl_device_id device, uint64_t properties, int *result))                                     \
    F(int, clReleaseCommandQueue, (cl_command_queue queue))                                                            \
    F(int, clFinish, (cl_command_queue queue))                                                                         \
    F(cl_mem, clCreateBuffer, (cl_context context, uint64_t flags, size_t bytes, void *host, int *result))             \
    F(int, clReleaseMemObject, (cl_mem buffer))                                                                        \
    F(int, clEnqueueWriteBuffer,                                                                                       \
      (cl_command_queue queue, cl_mem to, unsigned wait, size_t offset, size_t bytes, const void *from, TW_CL_EVENTS)) \
    F(int, clEnqueueReadBuffer,                                                                                        \
      (cl_command_queue queue, cl_mem from, unsigned wait, size_t offset, size_t bytes, void *to, TW_CL_EVENTS))       \
    F(int, clEnqueueCopyBuffer,                                                                                        \
      (cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t bytes,             \
       TW_CL_EVENTS))                                                                                                  \
    F(int, clEnqueueFillBuffer,                                                                                        \
      (cl_command_queue queue, cl_mem to, const void *pattern, size_t size, size_t offset, size_t bytes,               \
       TW_CL_EVENTS))                                                                                                  \
    F(cl_program, clCreateProgramWithSource,                                                                           \
      (cl_context context, unsigned count, const char **texts, const size_t *lengths, int *result))                    \
    F(int, clBuildProgram,                                                                                             \
      (cl_program program, unsigned count, const cl_device_id *devices, const char *options,                           \
       void (*notify)(cl_program, void *), void *user))                                                                \
    F(int, clGetProgramBuildInfo, (cl_program program, cl_device_id device, unsigned what, TW_CL_ANSWER))              \
    F(int, clReleaseProgram, (cl_program program))                                                                     \
    F(cl_kernel, clCreateKernel, (cl_program program, const char *name, int *result))                                  \
    F(int, clGetKernelWorkGroupInfo, (cl_kernel kernel, cl_device_id device, unsigned what, TW_CL_ANSWER))             \
    F(int, clReleaseKernel, (cl_kernel kernel))                                                                        \
    F(int, clSetKernelArg, (cl_kernel kernel, unsigned index, size_t size, const void *value))                         \
    F(int, clEnqueueNDRangeKernel,                                                                                     \
      (cl_command_queue queue, cl_kernel kernel, unsigned rank, const size_t *offsets, const size_t *items,            \
       const size_t *threads, TW_CL_EVENTS))

#define TW_OPENCL_CONSTANTS(C)                                                                                         \
    C(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                                            \
    C(CL_DEVICE_TYPE_CPU, 2)                                                                                           \
    C(CL_DEVICE_TYPE_GPU, 4)                                                                                           \
    C(CL_DEVICE_TYPE_ACCELERATOR, 8)                                                                                   \
    C(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                                                             \
    C(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                                           \
    C(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                                                            \
    C(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                                                                              \
    C(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                                                                               \
    C(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                                                \
    C(CL_DEVICE_NAME, 0x102B)                                                                                          \
    C(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)                                                                              \
    C(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128)                                                                        \
    C(CL_MEM_READ_WRITE, 1)                                                                                            \
    C(CL_PROGRAM_BUILD_LOG, 0x1183)                                                                                    \
    C(CL_KERNEL_WORK_GROUP_SIZE, 0x11B0)

#define TW_OPENCL_CONSTANT(name, value) TW_##name = (value),
enum { TW_OPENCL_CONSTANTS(TW_OPENCL_CONSTANT) };

#endif
