/* Reading the conformance vectors and comparing results with them. vectors/README.md gives the schema.
 *
 *     static void run_case(json_t *c) { ... if (vector_succeeded(expect, status)) vector_assert_tensor(...);
 * } void add_tests(TCase *tests) { vector_add_cases(tests, "io.json", run_case); }
 *
 * Everything here fails the test on a malformed vector, and names the case and step in its messages. */
#ifndef SG_TESTS_CONFORMANCE_VECTORS_H
#define SG_TESTS_CONFORMANCE_VECTORS_H

#include <jansson.h>

#include <statgrove/tensor.h>

#include "tests/support/test.h"

/* Makes a test of each case in the file, or one failing test if the file is missing or has no cases. */
void vector_add_cases(TCase *tests, const char *file, void (*run_case)(json_t *vector_case));
/* Calls run_step for each of the case's `steps`. */
void vector_run_steps(json_t *vector_case, void (*run_step)(json_t *step, void *state), void *state);
/* A file in $SG_CONFORMANCE_DIR, or else in tests/conformance/vectors. */
const char *vector_path(const char *file);
const char *vector_where(void); /* Such as "flush_twice, step 3". */
#define vector_assert(condition, format, ...)                                                                \
    ck_assert_msg(condition, "%s: " format, vector_where(), __VA_ARGS__)

/* Results live until the test ends. */
void *vector_alloc(size_t count, size_t size);          /* Zeroed. */
json_t *vector_member(json_t *object, const char *key); /* Must be there, though it may be null. */
const char *vector_text(json_t *object, const char *key);
bool vector_is(json_t *object, const char *key, const char *text);
double vector_double(json_t *value); /* Also reads "NaN", "Inf" and "-Inf". */
int64_t vector_int(json_t *value);   /* Also reads strings. */
int64_t vector_int_at(json_t *object, const char *key);
sg_string vector_hex(json_t *value);
sg_shape vector_shape(json_t *array);
const sg_tensor *vector_tensor(json_t *value);                /* NULL for null or an absent member. */
const sg_tensor *vector_array(json_t *array, sg_dtype dtype); /* A plain array as a tensor of rank 1. */

/* Checks the status against `expect`, by its error label, and returns whether it is SG_OK.
 * The call must have been given &test_error. */
bool vector_succeeded(json_t *expect, sg_status status);
/* These use the tolerances of the current case. */
void vector_assert_close(const char *what, double got, double want);
void vector_assert_values(const char *what, const sg_tensor *got, const sg_tensor *want); /* Of any types. */
void vector_assert_tensor(const char *what, const sg_tensor *got,
                          const sg_tensor *want); /* Types agree too. */

#endif
