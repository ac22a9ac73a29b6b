#include "tests/conformance/server.h"

#include "tests/support/coordinator.h"

void vector_run_on_servers(json_t *vector_case, void (*run)(json_t *vector_case, sg_client *client))
{
    sg_client *client;
    assert_ok(sg_client_open_local(&client, &test_error));
    run(vector_case, client);
    assert_ok(sg_client_close(client, &test_error));

    test_coordinator coordinator = {0};
    coordinator_start(&coordinator);
    client = coordinator_client(&coordinator);
    run(vector_case, client);
    assert_ok(sg_client_close(client, &test_error));
    coordinator_kill(&coordinator);
}
