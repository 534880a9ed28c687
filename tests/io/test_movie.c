#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "example_run.h"

/* Decodes the movie to pictures, and checks their number and that the first panel grows lighter. */
static void assert_frames(const char *path, int count) {
    assert_int_equal(rename(path, "movie"), 0);
    assert_int_equal(system("rm -rf frames && mkdir frames && ffmpeg -nostdin -v error -i movie frames/%d.png"), 0);
    assert_int_equal(count_entries("frames"), count);
    tw_array first = must_load("frames/1.png", NULL), second = must_load("frames/2.png", NULL);
    assert_true(element(&second, 150, 150, 0) > element(&first, 150, 150, 0) + 0.05);
    free(first.data), free(second.data);
}

static void every_frame_is_in_the_movie_whatever_its_name(void **state) {
    (void)state;
    const char *paths[] = {"-y %d.MP4", "pipe:1 $(x).gif"};
    example_run *run = example_create(TW_F32, 8, 6, 0);
    run->dataset.field_count = 1, run->dataset.measure_count = 0;
    for (int i = 0; i < TW_COUNT(paths); i++) {
        example_write(run, paths[i], 0, 3);
        assert_frames(paths[i], 4);
    }
    example_write_sweep(run, "sweep.mp4");
    assert_frames("sweep.mp4", 3);
    example_destroy(run);
}

static void an_absent_or_dead_ffmpeg_is_an_error(void **state) {
    example_run *run = example_create(TW_F32, 8, 6, 0);
    write_text("a.mp4", "earlier");
    assert_int_equal(tw_output_close(example_open(run, "a.mp4"), NULL), TW_OK);
    setenv("PATH", *state, 1);
    assert_open_fails(run, "a.mp4", TW_SYSTEM, "needs ffmpeg");

    write_text("ffmpeg", "#!/bin/sh\necho 'Unknown encoder' >&2\nexit 1\n");
    chmod("ffmpeg", 0700);
    tw_output *output = example_open(run, "a.mp4");
    tw_snapshot snapshot = example_snapshot(run, 0, 0);
    assert_int_equal(tw_output_frame(output, &snapshot, &run->note), TW_SYSTEM);
    assert_mentions(&run->note, "Unknown encoder");
    assert_int_equal(tw_output_close(output, NULL), TW_SYSTEM);
    assert_file_holds("a.mp4", "earlier");
    assert_int_equal(count_entries("."), 2);
    example_destroy(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_frame_is_in_the_movie_whatever_its_name),
        scratch_test(an_absent_or_dead_ffmpeg_is_an_error), /* last, since it changes PATH */
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
