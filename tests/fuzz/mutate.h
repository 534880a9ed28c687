#ifndef TW_TESTS_FUZZ_MUTATE_H
#define TW_TESTS_FUZZ_MUTATE_H

#include <stddef.h>
#include <stdint.h>

/* Replaces an operand, or adds or drops a statement, in a text that is not empty. Gives the new size. */
size_t mutate_model(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);

#endif
