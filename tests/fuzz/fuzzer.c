/* libFuzzer's entry point. FUZZ_TARGET names the target. The linker sends calls of each NAME to its __wrap_NAME. */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mutate.h"
#include "targets.h"

/* On so small a computer, large grids and arrays are refused or only described, and so no input takes long. */
int64_t __wrap_tw_host_memory_bytes(void) {
    return 1 << 17;
}

/* NVIDIA's compiler is not under test, and takes seconds for each kernel. */
bool __wrap_tw_cuda_kernel_spills(const char *source, const char *name, int capability) {
    (void)source;
    (void)name;
    (void)capability;
    return false;
}

/* Readers map their files, and AddressSanitizer would not see one read beyond the end, within the last page. */
void *__real_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);
int __real_munmap(void *address, size_t size);

static size_t rest_of_page(size_t size) {
    return -size % (size_t)getpagesize();
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    char *bytes = __real_mmap(address, size, protection, flags, file, offset);
    if (bytes != MAP_FAILED) ASAN_POISON_MEMORY_REGION(bytes + size, rest_of_page(size));
    return bytes;
}

int __wrap_munmap(void *address, size_t size) {
    ASAN_UNPOISON_MEMORY_REGION((char *)address + size, rest_of_page(size));
    return __real_munmap(address, size);
}

static target *chosen(void) {
    const char *name = getenv("FUZZ_TARGET");
    require(name && target_named(name));
    return target_named(name);
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    return chosen() == read_model && size && seed % 8 ? mutate_model(bytes, size, capacity, seed)
                                                      : LLVMFuzzerMutate(bytes, size, capacity);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    tw_error error = {0};
    require(chosen()((input){bytes, size}, &error) == TW_OK || error.message[0]);
    return 0;
}
