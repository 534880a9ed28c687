/* What comes before every kernel's text, so that one text is both CUDA and OpenCL C. Text for both keeps to C99 and
 * these names, and writes float constants with an F. Text for CUDA alone may use all that NVRTC has with no header.
 * In both, fma, sqrt, fabs, floor, exp and their kind take float or double, and min and max take integers.
 *
 *     TW_KERNEL(256) scale(TW_GLOBAL float *TW_RESTRICT x, float factor, i64 count) {
 *         i64 i = (i64)TW_BLOCK_X * TW_THREADS_X + TW_THREAD_X;
 *         if (i < count) x[i] *= factor;
 *     }
 *
 * TW_KERNEL(n)  begins a kernel whose blocks have at most n threads
 * TW_FUNCTION   begins any other function
 * TW_GLOBAL     qualifies a pointer into the device's memory, and TW_LOCAL one into shared memory
 * TW_SHARED     declares a shared array, at a kernel's outermost level
 * TW_CONSTANT   declares a constant table, outside any function
 *
 * Shared memory whose size the launch gives (the only kind that can pass 48 KiB):
 *     TW_KERNEL(256) sum(TW_GLOBAL float *x TW_DYNAMIC_SHARED_PARAMETER) {
 *         TW_DYNAMIC_SHARED(float, partial);
 */
#ifdef __OPENCL_VERSION__

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define TW_HAS_F64 1
#endif

typedef long i64;
typedef ulong u64;

#define TW_KERNEL(threads) __kernel void
#define TW_FUNCTION static inline
#define TW_GLOBAL __global
#define TW_LOCAL __local
#define TW_SHARED __local
#define TW_CONSTANT __constant
#define TW_RESTRICT restrict
#define TW_DYNAMIC_SHARED_PARAMETER , __local ulong2 *tw_dynamic_shared
#define TW_DYNAMIC_SHARED(type, name) __local type *name = (__local type *)tw_dynamic_shared

#define TW_THREAD_X ((int)get_local_id(0))
#define TW_THREAD_Y ((int)get_local_id(1))
#define TW_THREAD_Z ((int)get_local_id(2))
#define TW_THREADS_X ((int)get_local_size(0))
#define TW_THREADS_Y ((int)get_local_size(1))
#define TW_THREADS_Z ((int)get_local_size(2))
#define TW_BLOCK_X ((int)get_group_id(0))
#define TW_BLOCK_Y ((int)get_group_id(1))
#define TW_BLOCK_Z ((int)get_group_id(2))
#define TW_BLOCKS_X ((int)get_num_groups(0))
#define TW_BLOCKS_Y ((int)get_num_groups(1))
#define TW_BLOCKS_Z ((int)get_num_groups(2))

/* Every thread of the block must reach the same barrier. It orders the block's shared and global accesses. */
#define tw_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define tw_float_as_bits(x) as_uint(x)
#define tw_bits_as_float(x) as_float(x)
#define tw_double_as_bits(x) as_ulong(x)
#define tw_bits_as_double(x) as_double(x)
#define tw_multiply_high(a, b) mul_hi((uint)(a), (uint)(b))
#define tw_count_ones(x) ((int)popcount((uint)(x)))
#define tw_count_ones_64(x) ((int)popcount((ulong)(x)))

/* On unsigned and u64, in global or shared memory. They return the old value. */
#define tw_atomic_add(address, x) atomic_add(address, x)
#define tw_atomic_max(address, x) atomic_max(address, x)
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define tw_atomic_add_64(address, x) atom_add(address, x)
#endif

#else

typedef long long i64;
typedef unsigned long long u64;

#define TW_HAS_F64 1
#define TW_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define TW_FUNCTION static __device__ __forceinline__
#define TW_GLOBAL
#define TW_LOCAL
#define TW_SHARED __shared__
#define TW_CONSTANT static __device__ const
#define TW_RESTRICT __restrict__
#define TW_DYNAMIC_SHARED_PARAMETER
#define TW_DYNAMIC_SHARED(type, name)                                                                                  \
    extern __shared__ __align__(16) unsigned char tw_dynamic_shared[];                                                 \
    type *name = (type *)tw_dynamic_shared

#define TW_THREAD_X ((int)threadIdx.x)
#define TW_THREAD_Y ((int)threadIdx.y)
#define TW_THREAD_Z ((int)threadIdx.z)
#define TW_THREADS_X ((int)blockDim.x)
#define TW_THREADS_Y ((int)blockDim.y)
#define TW_THREADS_Z ((int)blockDim.z)
#define TW_BLOCK_X ((int)blockIdx.x)
#define TW_BLOCK_Y ((int)blockIdx.y)
#define TW_BLOCK_Z ((int)blockIdx.z)
#define TW_BLOCKS_X ((int)gridDim.x)
#define TW_BLOCKS_Y ((int)gridDim.y)
#define TW_BLOCKS_Z ((int)gridDim.z)

#define tw_barrier() __syncthreads()

#define tw_float_as_bits(x) __float_as_uint(x)
#define tw_bits_as_float(x) __uint_as_float(x)
#define tw_double_as_bits(x) ((u64)__double_as_longlong(x))
#define tw_bits_as_double(x) __longlong_as_double((i64)(x))
#define tw_multiply_high(a, b) __umulhi(a, b)
#define tw_count_ones(x) __popc(x)
#define tw_count_ones_64(x) __popcll(x)

#define tw_atomic_add(address, x) atomicAdd(address, x)
#define tw_atomic_max(address, x) atomicMax(address, x)
#define tw_atomic_add_64(address, x) atomicAdd(address, x)

#endif
