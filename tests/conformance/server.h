/* Runs a case against accumulators in this process, and again against a real coordinator. */
#ifndef SG_TESTS_CONFORMANCE_SERVER_H
#define SG_TESTS_CONFORMANCE_SERVER_H

#include <statgrove/client.h>

#include "tests/conformance/vectors.h"

void vector_run_on_servers(json_t *vector_case, void (*run)(json_t *vector_case, sg_client *client));

#endif
