/* A race that ThreadSanitizer must report, or its silence about the scheduler would mean nothing. Like the interpreter,
 * it touches memory only through memcpy, which a wrong setting hides. */
#include <string.h>

int main(int count, char **words) {
    (void)count;
    static char shared[1 << 12];
#pragma omp parallel num_threads(2)
    memcpy(shared, words[0], strnlen(words[0], sizeof shared));
    return !shared[0];
}
