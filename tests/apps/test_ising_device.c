/* A device gives the host's lattice and measurements, bit for bit. */
#include <stdlib.h>

#include "device/chosen_device.h"
#include "tilewave_ising.h"
#include "unit.h"

enum { SWEEPS = 3 };

typedef struct history {
    double energies[2 * SWEEPS], magnetisations[2 * SWEEPS];
} history;

#define assert_ok(call)                                                                                                \
    if ((call) != TW_OK) fail_msg("%s", error.message)

/* Sweeps, turns a row over on the host, changes the conditions, and sweeps again. */
static history run(tw_ising_options options, int8_t *spins) {
    tw_error error;
    tw_ising *ising = NULL;
    history h;
    assert_ok(tw_ising_create(&options, &ising, &error));
    assert_ok(tw_ising_sweep(ising, 1, NULL, NULL, &error));
    assert_ok(tw_ising_sweep(ising, SWEEPS, h.energies, h.magnetisations, &error));
    assert_ok(tw_ising_get_spins(ising, 0, 1, spins, &error));
    for (int64_t i = 0; i < options.size; i++) spins[i] = (int8_t)-spins[i];
    assert_ok(tw_ising_set_spins(ising, 0, 1, spins, &error));
    assert_ok(tw_ising_set_conditions(ising, 2.9, -0.4, &error));
    assert_ok(tw_ising_sweep(ising, SWEEPS, h.energies + SWEEPS, h.magnetisations + SWEEPS, &error));
    assert_ok(tw_ising_get_spins(ising, 0, options.size, spins, &error));
    tw_ising_destroy(ising);
    return h;
}

static void matches_the_host(void **state) {
    (void)state;
    static const int sizes[] = {2, 6, 64, 66, 190, 1090};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t count = (size_t)sizes[i] * (size_t)sizes[i];
        tw_ising_options options = {.size = sizes[i], .temperature = 2.2, .start = TW_ISING_RANDOM, .seed = i};
        options.method = i % 3 == 1 ? TW_ISING_HEAT_BATH : TW_ISING_METROPOLIS;
        int8_t *spins = malloc(2 * count);
        history on_host = run(options, spins);
        options.backend = tw_device_kind_name(chosen_device_kind());
        history on_device = run(options, spins + count);
        assert_memory_equal(&on_host, &on_device, sizeof on_host);
        assert_memory_equal(spins, spins + count, count);
        free(spins);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(matches_the_host)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
