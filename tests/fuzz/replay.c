/* Stands in for libFuzzer: runs a target on each file of a folder, and on seeded variations of each. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/hash.h"
#include "tests/fuzz/fuzz.h"

enum { N_VARIATIONS = 100 };

/* Variation 0 is the seed itself. The copy has no slack, so that ASan sees a read past its end. */
static void run_variation(sg_bytes seed, uint64_t variation)
{
    size_t at = seed.size ? sg_draw(variation, 0) % seed.size : 0, size = variation % 4 == 1 ? at : seed.size;
    uint8_t *input = malloc(size ? size : 1);
    assert(input);
    if (size)
        memcpy(input, seed.data, size);
    if (variation && at < size)
        input[at] = (uint8_t)sg_draw(variation, 1);
    LLVMFuzzerTestOneInput(input, size);
    free(input);
}

static sg_status replay(const char *path, sg_error *err)
{
    sg_buf seed = {0};
    sg_status rc = sg_file_read(path, SIZE_MAX, &seed, err);
    printf("%s\n", path);
    fflush(stdout);
    fuzz_refusal.status = SG_OK;
    if (rc == SG_OK)
        run_variation(sg_buf_bytes(&seed), 0);
    if (fuzz_refusal.status != SG_OK && !strstr(strrchr(path, '/'), "/bad_"))
        rc = sg_fail(err, SG_EINVAL, "the seed %s is refused; write it anew: %s", path, fuzz_refusal.message);
    for (uint64_t variation = 1; rc == SG_OK && variation <= N_VARIATIONS; variation++)
        run_variation(sg_buf_bytes(&seed), variation);
    sg_buf_release(&seed);
    return rc;
}

int main(int argc, char **argv)
{
    sg_error err = {.message = "name a folder that has seeds"};
    char pattern[PATH_MAX];
    glob_t seeds = {0};
    bool passed = argc == 2 && sg_path_format(pattern, &err, "%s/*", argv[1]) == SG_OK &&
                  glob(pattern, 0, NULL, &seeds) == 0;
    for (size_t i = 0; passed && i < seeds.gl_pathc; i++)
        passed = replay(seeds.gl_pathv[i], &err) == SG_OK;
    globfree(&seeds);
    if (!passed)
        fprintf(stderr, "%s\n", err.message);
    return !passed;
}
