/* A store under random changes, beside a plain array that says what it should hold. */
#ifndef SG_TESTS_STORE_SAMPLE_H
#define SG_TESTS_STORE_SAMPLE_H

#include "coordinator/store/verify_and_restore.h"
#include "tests/support/test.h"

enum { N_SAMPLE_KEYS = 2000 };

typedef struct {
    test_random random;
    uint64_t ticket;
    struct {
        uint64_t seed; /* Of its bytes; 0 while it is absent. */
        size_t size;
    } values[N_SAMPLE_KEYS];
} sample;

sg_store *open_store(const char *name);
/* Draws the next batch. The sample takes it as made. */
sg_changes sample_next(sample *expected, size_t n_changes);
void sample_submit(sample *expected, sg_store *store, size_t n_changes);
/* Makes a store of that name, with some history, and closes it. */
void sample_build(sample *expected, const char *name, size_t n_commits);
bool sample_matches(const sample *expected, sg_store *store);
sg_buf read_whole(const char *name);
void write_whole(const char *name, sg_bytes bytes);

#endif
