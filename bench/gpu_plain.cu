/* The peers of bench/gpu, as one would first write them in CUDA.
 *   gpu_plain                             prints the bytes a second that a copy reads and writes
 *   gpu_plain RANK SIDE STEPS f32|f64     runs heat2d.pde or heat3d.pde with one thread a cell, and prints JSON */
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

static void check(cudaError_t result) {
    if (result == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(result));
    exit(EXIT_FAILURE);
}

static double seconds_when_idle() {
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class real, int rank> __global__ void start(real *u, real *next, int n) {
    int k = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, i = blockIdx.z;
    if (k >= n || j >= n) return;
    double wave = rank == 2 ? sin(0.05 * j + 0.3) * cos(0.03 * k) : sin(0.05 * i + 0.3) * cos(0.03 * j) * cos(0.04 * k);
    long at = ((long)i * n + j) * n + k;
    u[at] = next[at] = (real)(0.5 + 0.4 * wave);
}

template <class real, int rank> __global__ void step(const real *__restrict__ u, real *__restrict__ next, int n) {
    int k = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, i = blockIdx.z;
    if (k < 1 || k >= n - 1 || j < 1 || j >= n - 1 || (rank == 3 && (i < 1 || i >= n - 1))) return;
    long plane = (long)n * n, at = i * plane + (long)j * n + k;
    real around = u[at - 1] + u[at + 1] + u[at - n] + u[at + n];
    if (rank == 3) around += u[at - plane] + u[at + plane];
    next[at] = u[at] + (real)0.1 * (around - 2 * rank * u[at]);
}

template <class real, int rank> static void run(int n, int steps) {
    std::vector<real> result((size_t)n * n * (rank == 3 ? n : 1));
    size_t bytes = result.size() * sizeof(real);
    real *u, *next;
    check(cudaMalloc(&u, bytes));
    check(cudaMalloc(&next, bytes));
    dim3 threads(64, 4), blocks((n + 63) / 64, (n + 3) / 4, rank == 3 ? n : 1);
    start<real, rank><<<blocks, threads>>>(u, next, n);
    step<real, rank><<<blocks, threads>>>(u, next, n); /* loads the kernel */
    double began = seconds_when_idle();
    for (int taken = 0; taken < steps; taken++, std::swap(u, next)) step<real, rank><<<blocks, threads>>>(u, next, n);
    double seconds = seconds_when_idle() - began, sum = 0;
    check(cudaMemcpy(result.data(), u, bytes, cudaMemcpyDeviceToHost));
    for (real value : result) sum += (double)value * value;
    printf("{\"cell_updates_per_second\": %g, \"power\": %.17g}\n", result.size() * (double)steps / seconds,
           sum / result.size());
}

static void copy() {
    const size_t bytes = (size_t)1 << 30;
    const int rounds = 50;
    char *both;
    check(cudaMalloc(&both, 2 * bytes));
    check(cudaMemcpy(both, both + bytes, bytes, cudaMemcpyDeviceToDevice));
    double began = seconds_when_idle();
    for (int i = 0; i < rounds; i++) check(cudaMemcpy(both, both + bytes, bytes, cudaMemcpyDeviceToDevice));
    printf("%.0f\n", 2.0 * bytes * rounds / (seconds_when_idle() - began));
}

int main(int count, char **words) {
    if (count != 5) {
        copy();
        return 0;
    }
    bool is_flat = atoi(words[1]) == 2, is_single = !strcmp(words[4], "f32");
    auto chosen = is_single ? (is_flat ? run<float, 2> : run<float, 3>) : (is_flat ? run<double, 2> : run<double, 3>);
    chosen(atoi(words[2]), atoi(words[3]));
}
