#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/system.h"
#include "common/net/link.h"
#include "tests/support/test.h"

enum { TYPE = SG_TYPE_FIRST_STATS, PATIENCE_MS = 60000 };

static sg_buf logged;

static void keep_line(void *context, const char *line)
{
    sg_buf_printf(context, "%s", line);
}

static sg_transport *listen_at(sg_net_settings settings)
{
    sg_log_set_hook(keep_line, &logged);
    sg_transport *server;
    settings.endpoint = settings.endpoint ? settings.endpoint : "localhost:*";
    assert_ok(sg_transport_listen(&settings, &server, &test_error));
    return server;
}

static sg_transport *dial(const sg_transport *server, sg_net_settings settings)
{
    sg_transport *client;
    settings.endpoint = (char *)sg_transport_endpoint(server);
    assert_ok(sg_transport_dial(&settings, &client, &test_error));
    return client;
}

static char *ipc_endpoint(void)
{
    static char endpoint[PATH_MAX];
    assert_ok(sg_path_format(endpoint, &test_error, "ipc://%s", test_path("socket")));
    return endpoint;
}

/* The next event of `from`, progress aside. Meanwhile `other` runs too, and its events are dropped. */
static sg_status next_event(sg_transport *from, sg_transport *other, sg_net_event *event)
{
    for (uint64_t deadline_ms = sg_now_ms() + PATIENCE_MS; sg_now_ms() < deadline_ms;) {
        SG_TRY(sg_transport_receive(from, event, &test_error));
        if (event->kind != SG_NET_NOTHING && event->kind != SG_NET_PROGRESS)
            return SG_OK;
        if (other) {
            SG_TRY(sg_transport_wait(other, NULL, 0, 0, &test_error));
            SG_TRY(sg_transport_receive(other, event, &test_error));
            sg_message_release(&event->message);
        }
        SG_TRY(sg_transport_wait(from, NULL, 0, 1, &test_error));
    }
    return sg_fail(&test_error, SG_ETIMEOUT, "no event");
}

static sg_net_event expect(sg_transport *from, sg_transport *other, sg_net_event_kind kind)
{
    sg_net_event event;
    assert_ok(next_event(from, other, &event));
    ck_assert_int_eq(event.kind, kind);
    return event;
}

static sg_peer join(sg_transport *server, sg_transport *client)
{
    sg_peer peer = expect(server, client, SG_NET_CONNECTED).peer;
    expect(client, NULL, SG_NET_CONNECTED);
    return peer;
}

static void expect_log(sg_transport *server, const char *words)
{
    uint64_t deadline_ms = sg_now_ms() + PATIENCE_MS;
    while (!logged.size || !strstr((char *)logged.data, words)) {
        sg_net_event event;
        ck_assert_msg(sg_now_ms() < deadline_ms, "the log lacks '%s'", words);
        assert_ok(sg_transport_wait(server, NULL, 0, 10, &test_error));
        assert_ok(sg_transport_receive(server, &event, &test_error));
        ck_assert_int_ne(event.kind, SG_NET_MESSAGE);
    }
}

static sg_message message_of(uint64_t sequence, size_t bulk_size)
{
    sg_message message = {TYPE, SG_OK, 3, 4, 5, sequence, NULL, {6, 7, 8, 9, 10}, 2, {'h', 'i'}};
    sg_buf bulk = {0};
    uint8_t *bytes = sg_buf_extend(&bulk, bulk_size);
    for (size_t i = 0; i < bulk_size; i++)
        bytes[i] = (uint8_t)(sequence + i + i / 1021);
    assert_ok(sg_blob_adopt(&bulk, &message.bulk, &test_error));
    return message;
}

static void send_one(sg_transport *from, sg_peer peer, uint64_t sequence, size_t bulk_size)
{
    sg_message message = message_of(sequence, bulk_size);
    assert_ok(sg_transport_send(from, peer, &message, &test_error));
    sg_message_release(&message);
}

static void expect_one(sg_transport *at, sg_transport *other, uint64_t sequence, size_t bulk_size)
{
    sg_message got = expect(at, other, SG_NET_MESSAGE).message, want = message_of(sequence, bulk_size);
    ck_assert_mem_eq(&got, &want, offsetof(sg_message, bulk));
    ck_assert_mem_eq(&got.position, &want.position, sizeof want.position);
    ck_assert(got.body_size == 2 && memcmp(got.body, "hi", 2) == 0);
    ck_assert_int_eq(sg_bytes_compare(sg_blob_bytes(got.bulk), sg_blob_bytes(want.bulk)), 0);
    sg_message_release(&got);
    sg_message_release(&want);
}

START_TEST(every_size_arrives_whole_both_ways)
{
    sg_net_settings settings = {.endpoint = _i == 0 ? ipc_endpoint() : NULL, .insecure = _i == 1};
    sg_transport *server = listen_at(settings), *client = dial(server, settings);
    sg_peer peer = join(server, client);
    const size_t sizes[] = {
        0, 1, 9000, SG_CHUNK_SIZE - 1, SG_CHUNK_SIZE, SG_CHUNK_SIZE + 1, 7 * SG_CHUNK_SIZE};
    for (size_t i = 0; i < SG_COUNT(sizes); i++) {
        send_one(client, SG_SERVER_PEER, i, sizes[i]);
        expect_one(server, client, i, sizes[i]);
        send_one(server, peer, i + 100, sizes[i]);
        expect_one(client, server, i + 100, sizes[i]);
    }
    sg_net_counters ours = sg_transport_counters(client), theirs = sg_transport_counters(server);
    ck_assert_uint_eq(ours.bytes_sent, theirs.bytes_received);
    ck_assert_uint_gt(ours.bytes_received, 10 * SG_CHUNK_SIZE);
    ck_assert_uint_eq(theirs.messages_sent, SG_COUNT(sizes));
    send_one(client, SG_SERVER_PEER, 9, 100);
    sg_transport_drain(client, PATIENCE_MS);
    sg_transport_close(client);
    expect_one(server, NULL, 9, 100);
    ck_assert_uint_eq(expect(server, NULL, SG_NET_DISCONNECTED).peer, peer);
    send_one(server, peer, 1, 1);
    sg_transport_close(server);
}
END_TEST

START_TEST(a_client_that_does_not_read_delays_no_other_and_loses_nothing)
{
    sg_net_settings settings = {.endpoint = ipc_endpoint()};
    sg_transport *server = listen_at(settings), *slow = dial(server, settings);
    sg_peer slow_peer = join(server, slow);
    sg_transport *quick = dial(server, settings);
    sg_peer quick_peer = join(server, quick);
    for (uint64_t i = 0; i < 3000; i++)
        send_one(server, slow_peer, i, 2000);
    ck_assert_ptr_nonnull(server->backlog);
    send_one(server, quick_peer, 1, 10);
    expect_one(quick, server, 1, 10);
    for (uint64_t i = 0; i < 3000; i++)
        expect_one(slow, server, i, 2000);

    server->budget.limit = 1 << 20;
    for (uint64_t i = 0; i < 3000; i++)
        send_one(server, slow_peer, i, 2000);
    ck_assert_uint_eq(expect(server, NULL, SG_NET_DISCONNECTED).peer, slow_peer);
    expect_log(server, "reads too slowly");
    sg_transport_close(slow);
    sg_transport_close(quick);
    sg_transport_close(server);
}
END_TEST

START_TEST(a_client_follows_a_restart_and_a_reset)
{
    sg_transport *server = listen_at((sg_net_settings){0}), *client = dial(server, (sg_net_settings){0});
    join(server, client);
    sg_transport_close(server);
    expect(client, NULL, SG_NET_DISCONNECTED);
    send_one(client, SG_SERVER_PEER, 1, 10); /* Dropped. */
    server = listen_at((sg_net_settings){.endpoint = (char *)sg_transport_endpoint(client)});
    sg_peer peer = join(server, client);
    sg_transport_reset(server, peer);
    expect(client, NULL, SG_NET_DISCONNECTED);
    ck_assert_uint_ne(join(server, client), peer);
    send_one(client, SG_SERVER_PEER, 2, 10);
    expect_one(server, client, 2, 10);
    sg_transport_close(client);
    sg_transport_close(server);
}
END_TEST

START_TEST(a_client_may_start_before_the_key_exists)
{
    sg_transport *server = listen_at((sg_net_settings){.insecure = true});
    char *endpoint = strdup(sg_transport_endpoint(server));
    sg_transport_close(server);
    sg_transport *client;
    assert_ok(sg_transport_dial(&(sg_net_settings){.endpoint = endpoint}, &client, &test_error));
    server = listen_at((sg_net_settings){.endpoint = endpoint});
    join(server, client);
    ck_assert_uint_eq(sg_transport_counters(server).n_refused, 0);
    sg_transport_close(client);
    sg_transport_close(server);
    free(endpoint);
}
END_TEST

static const struct {
    bool server_insecure, client_insecure, client_has_key;
    const char *client_words, *server_words;
} refusals[] = {
    {false, false, true, "its cluster key is not the one in", "key is missing or wrong"},
    {false, false, false, "there is no cluster key at", "key is missing or wrong"},
    {false, true, false, "it needs the cluster key", "offers no cluster key"},
    {true, false, true, "it runs with --insecure", "offers a cluster key"},
    {true, false, false, "it runs with --insecure", "offers a cluster key"},
};

START_TEST(both_ends_explain_a_refusal)
{
    char *other_key = (char *)test_path("other.key");
    if (refusals[_i].client_has_key)
        assert_ok(sg_keyring_ensure(other_key, &(sg_keyring){0}, &(bool){0}, &test_error));
    sg_transport *server = listen_at((sg_net_settings){.insecure = refusals[_i].server_insecure});
    sg_transport *client =
        dial(server, (sg_net_settings){.insecure = refusals[_i].client_insecure, .key_file = other_key});
    assert_fails(next_event(client, server, &(sg_net_event){0}), SG_EAUTH, refusals[_i].client_words);
    expect_log(server, refusals[_i].server_words);
    sg_transport_close(client);
    sg_transport_close(server);
}
END_TEST

START_TEST(the_public_half_of_the_key_is_not_enough)
{
    sg_transport *server = listen_at((sg_net_settings){0});
    sg_keyring ring;
    sg_cluster_key stranger;
    assert_ok(sg_keyring_load(server->key_path, &ring, &test_error));
    assert_ok(sg_cluster_key_generate(&stranger, &test_error));
    memcpy(stranger.server_public, ring.keys[0].server_public, SG_KEY_TEXT_SIZE);
    sg_socket socket;
    assert_ok(sg_socket_open(&socket, server->context, ZMQ_DEALER, server->endpoint, &stranger, &test_error));
    ck_assert_int_eq(zmq_connect(socket.handle, server->endpoint), 0);
    expect_log(server, "key is missing or wrong");
    sg_socket_close(&socket);
    sg_transport_close(server);
}
END_TEST

static char *copy_key(const char *from, const char *name)
{
    sg_buf text = {0};
    assert_ok(sg_file_read(from, 4096, &text, &test_error));
    assert_ok(sg_file_write(test_path(name), sg_buf_bytes(&text), 0600, &test_error));
    sg_buf_release(&text);
    return (char *)test_path(name);
}

START_TEST(rotation_keeps_those_with_the_next_key_and_ends_the_rest)
{
    sg_transport *server = listen_at((sg_net_settings){0});
    sg_transport *kept = dial(server, (sg_net_settings){.key_file = copy_key(server->key_path, "kept")});
    join(server, kept);
    sg_transport *left = dial(server, (sg_net_settings){.key_file = copy_key(server->key_path, "left")});
    join(server, left);
    assert_ok(sg_keyring_rotate(server->key_path, &(sg_keyring){0}, &test_error));
    copy_key(server->key_path, "kept");
    assert_ok(sg_keyring_retire(server->key_path, &(sg_keyring){0}, &test_error));
    expect(server, NULL, SG_NET_DISCONNECTED);
    expect(server, NULL, SG_NET_DISCONNECTED);
    expect(kept, NULL, SG_NET_DISCONNECTED);
    join(server, kept);
    expect(left, NULL, SG_NET_DISCONNECTED);
    assert_fails(next_event(left, server, &(sg_net_event){0}), SG_EAUTH, "is not the one in");
    sg_transport_close(left);
    sg_transport_close(kept);
    sg_transport_close(server);
}
END_TEST

static const uint8_t hello_of_version_1[] = {8, 1, 16, SG_TYPE_HELLO};

START_TEST(a_server_refuses_another_version)
{
    sg_transport *server = listen_at((sg_net_settings){.endpoint = ipc_endpoint()});
    void *socket = zmq_socket(server->context, ZMQ_DEALER);
    zmq_connect(socket, server->endpoint);
    zmq_send(socket, hello_of_version_1, sizeof hello_of_version_1, 0);
    expect_log(server, "protocol versions 1 and 4 do not match");
    uint8_t reply[sg_Envelope_size];
    sg_Envelope envelope;
    size_t size = (size_t)zmq_recv(socket, reply, sizeof reply, 0);
    assert_ok(sg_wire_decode((sg_bytes){reply, size}, &envelope, &test_error));
    ck_assert(envelope.type == SG_TYPE_RESET && envelope.status == SG_EVERSION);
    zmq_close(socket);
    sg_transport_close(server);
}
END_TEST

START_TEST(a_client_refuses_another_version)
{
    sg_transport *client;
    assert_ok(sg_transport_dial(&(sg_net_settings){.endpoint = ipc_endpoint()}, &client, &test_error));
    sg_socket socket;
    assert_ok(sg_socket_open(&socket, client->context, ZMQ_ROUTER, client->endpoint, NULL, &test_error));
    zmq_bind(socket.handle, client->endpoint);
    sg_frames hello;
    sg_net_event event;
    while (!sg_socket_receive(&socket, &hello))
        assert_ok(sg_transport_receive(client, &event, &test_error));
    sg_socket_send(&socket, sg_frames_get(&hello, 0), (sg_bytes){hello_of_version_1, 4}, (sg_bytes){0}, NULL);
    assert_fails(next_event(client, NULL, &event), SG_EVERSION, "protocol versions 1 and 4 do not match");
    sg_frames_release(&hello);
    sg_socket_close(&socket);
    sg_transport_close(client);
}
END_TEST

START_TEST(a_damaged_chunk_ends_only_that_connection)
{
    sg_transport *server = listen_at((sg_net_settings){0}), *client = dial(server, (sg_net_settings){0});
    join(server, client);
    sg_message message = message_of(1, 100), other = message_of(2, 100);
    uint8_t envelope[sg_Envelope_size];
    size_t size = sg_wire_encode(&message, 0, envelope, &(sg_bytes){0});
    sg_socket_send(&client->socket, (sg_bytes){0}, (sg_bytes){envelope, size}, sg_blob_bytes(other.bulk),
                   other.bulk);
    expect(server, NULL, SG_NET_DISCONNECTED);
    expect_log(server, "fails its checksum");
    expect(client, NULL, SG_NET_DISCONNECTED);
    join(server, client);
    sg_message_release(&message);
    sg_message_release(&other);
    sg_transport_close(client);
    sg_transport_close(server);
}
END_TEST

START_TEST(the_sender_learns_the_receivers_limit)
{
    sg_transport *server = listen_at((sg_net_settings){0}), *client = dial(server, (sg_net_settings){0});
    server->budget.limit = 5000;
    join(server, client);
    sg_message message = message_of(1, 5001);
    assert_fails(sg_transport_send(client, SG_SERVER_PEER, &message, &test_error), SG_ELIMIT,
                 "limit of 5000");
    sg_message_release(&message);
    sg_transport_close(client);
    sg_transport_close(server);
}
END_TEST

START_TEST(an_endpoint_has_one_listener)
{
    sg_transport *server = listen_at((sg_net_settings){.endpoint = _i ? ipc_endpoint() : NULL}), *second;
    assert_fails(sg_transport_listen(&(sg_net_settings){server->endpoint}, &second, &test_error), SG_EBUSY,
                 "another process listens");
    sg_transport_close(server);
    test_file("socket", "not a socket");
    assert_fails(sg_transport_listen(&(sg_net_settings){ipc_endpoint()}, &second, &test_error), SG_EINVAL,
                 "a file has that name");
}
END_TEST

START_TEST(a_wait_sees_descriptors_and_a_call_times_out)
{
    sg_transport *client;
    assert_ok(sg_transport_dial(&(sg_net_settings){ipc_endpoint(), .timeout_s = 0.05}, &client, &test_error));
    struct pollfd fds[] = {{eventfd(0, 0), POLLIN}, {eventfd(1, 0), POLLIN}};
    assert_ok(sg_transport_wait(client, fds, 2, -1, &test_error));
    ck_assert(!fds[0].revents && fds[1].revents == POLLIN);
    sg_message request = {.type = TYPE}, reply;
    assert_fails(sg_transport_call(client, &request, &reply, &test_error), SG_ETIMEOUT,
                 "is one running there?");
    sg_transport_close(client);
}
END_TEST

static sg_transport *dial_both(const sg_transport *a, const sg_transport *b)
{
    char list[2 * SG_ENDPOINT_SIZE];
    snprintf(list, sizeof list, "%s,%s", sg_transport_endpoint(a), sg_transport_endpoint(b));
    sg_transport *client;
    assert_ok(sg_transport_dial(&(sg_net_settings){list, .timeout_s = 0.05}, &client, &test_error));
    return client;
}

static void expect_delivery(sg_transport *client, sg_transport *server)
{
    assert_ok(sg_transport_send(client, SG_SERVER_PEER, &(sg_message){.type = TYPE}, &test_error));
    sg_net_event event;
    do
        assert_ok(next_event(server, NULL, &event));
    while (event.kind != SG_NET_MESSAGE);
}

/* A server that the test does not run is as good as frozen: its connections stay open. */
START_TEST(a_client_of_a_group_leaves_a_frozen_leader_for_a_later_one)
{
    sg_transport *a = listen_at((sg_net_settings){0}), *b = listen_at((sg_net_settings){0});
    sg_transport_set_role(a, SG_NET_STANDBY, 0, 1);
    sg_transport_set_role(b, SG_NET_LEADER, 7, 1);
    sg_transport *client = dial_both(a, b);
    expect(a, client, SG_NET_CONNECTED);
    expect(client, b, SG_NET_CONNECTED);
    expect_delivery(client, b);

    sg_transport_set_role(a, SG_NET_LEADER, 8, 1);
    expect(client, a, SG_NET_DISCONNECTED);
    expect(client, a, SG_NET_CONNECTED);
    expect_delivery(client, a);

    /* The old one wakes, and greets as a leader still. */
    for (sg_net_event event; !client->members[1]->counters.n_connections;) {
        assert_ok(sg_transport_wait(b, NULL, 0, 1, &test_error));
        assert_ok(sg_transport_receive(b, &event, &test_error));
        assert_ok(sg_transport_receive(client, &event, &test_error));
        ck_assert_int_eq(event.kind, SG_NET_NOTHING);
    }
    expect_delivery(client, a);
    sg_transport_close(client);
    sg_transport_close(a);
    sg_transport_close(b);
}
END_TEST

static void await_conflict(sg_transport *client, sg_transport *a, sg_transport *b)
{
    for (sg_error why = {0}; !strstr(why.message, "lead different groups");
         client->ops->explain(client, &why)) {
        sg_net_event event;
        assert_ok(sg_transport_wait(b, NULL, 0, 1, &test_error));
        assert_ok(sg_transport_receive(a, &event, &test_error));
        assert_ok(sg_transport_receive(b, &event, &test_error));
        assert_ok(sg_transport_receive(client, &event, &test_error));
    }
}

START_TEST(a_client_keeps_its_leader_when_another_groups_greets)
{
    sg_transport *a = listen_at((sg_net_settings){0}), *b = listen_at((sg_net_settings){0});
    sg_transport_set_role(a, SG_NET_LEADER, 1, 1);
    sg_transport_set_role(b, SG_NET_LEADER, 9, 2);
    sg_transport *client = dial_both(a, b);
    expect(client, a, SG_NET_CONNECTED);
    await_conflict(client, a, b);
    expect_delivery(client, a);
    sg_transport_close(client);
    sg_transport_close(a);
    sg_transport_close(b);
}
END_TEST

START_TEST(a_client_says_why_it_has_no_leader)
{
    sg_transport *standby = listen_at((sg_net_settings){0}), *absent = listen_at((sg_net_settings){0});
    sg_transport_set_role(standby, SG_NET_STANDBY, 0, 1);
    sg_transport *client =
        _i ? dial_both(standby, absent) : dial(standby, (sg_net_settings){.timeout_s = 0.05});
    expect(standby, client, SG_NET_CONNECTED);
    sg_message request = {.type = TYPE}, reply;
    do
        ck_assert_int_eq(sg_transport_call(client, &request, &reply, &test_error), SG_ETIMEOUT);
    while (!strstr(test_error.message, "is a standby"));
    ck_assert(strstr(test_error.message, _i ? "does not answer" : "list all the group's coordinators"));
    ck_assert_uint_eq(sg_transport_counters(client).messages_sent, 0);
    sg_transport_close(client);
    sg_transport_close(standby);
    sg_transport_close(absent);
}
END_TEST

START_TEST(coordinators_in_no_group_cannot_be_listed_together)
{
    sg_transport *a = listen_at((sg_net_settings){0}), *b = listen_at((sg_net_settings){0});
    sg_transport *client = dial_both(a, b);
    expect(a, client, SG_NET_CONNECTED);
    assert_fails(next_event(client, b, &(sg_net_event){0}), SG_EINVAL, "without --etcd");
    sg_transport_close(client);
    sg_transport_close(a);
    sg_transport_close(b);
}
END_TEST

START_TEST(lists_are_checked)
{
    ck_assert_uint_eq(sg_endpoint_length("ipc:///a,b"), 10);
    ck_assert_uint_eq(sg_endpoint_length("ipc:///a,b,ipc:///c"), 10);
    ck_assert_uint_eq(sg_endpoint_length("[::1]:80,b:80"), 8);
    sg_transport *client;
    assert_fails(sg_transport_dial(&(sg_net_settings){",localhost:1"}, &client, &test_error), SG_EUSAGE,
                 "in the list ',localhost:1': '' is not an endpoint");
    sg_buf list = {0};
    for (int i = 0; i <= SG_MAX_COORDINATORS; i++)
        sg_buf_printf(&list, "%s%s", i ? "," : "", ipc_endpoint());
    assert_fails(sg_transport_dial(&(sg_net_settings){(char *)list.data}, &client, &test_error), SG_EUSAGE,
                 "8 coordinators at most");
    sg_buf_release(&list);
}
END_TEST

START_TEST(endpoints_are_checked)
{
    char full[SG_ENDPOINT_SIZE];
    assert_ok(sg_endpoint_parse("node-1.lan:80", false, full, &test_error));
    ck_assert_str_eq(full, "tcp://node-1.lan:80");
    assert_ok(sg_endpoint_parse("tcp://[::1]:80", false, full, &test_error));
    ck_assert_str_eq(full, "tcp://[::1]:80");
    const char *bad[] = {"",       "host", "host:",          ":80",   "host:65536",
                         "host:0", "*:80", "http://host:80", "::1:80"};
    for (size_t i = 0; i < SG_COUNT(bad); i++)
        assert_fails(sg_endpoint_parse(bad[i], false, full, &test_error), SG_EUSAGE, "HOST:PORT");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_size_arrives_whole_both_ways, 0, 3);
    tcase_add_test(tests, a_client_that_does_not_read_delays_no_other_and_loses_nothing);
    tcase_add_test(tests, a_client_follows_a_restart_and_a_reset);
    tcase_add_test(tests, a_client_may_start_before_the_key_exists);
    tcase_add_loop_test(tests, both_ends_explain_a_refusal, 0, SG_COUNT(refusals));
    tcase_add_test(tests, the_public_half_of_the_key_is_not_enough);
    tcase_add_test(tests, rotation_keeps_those_with_the_next_key_and_ends_the_rest);
    tcase_add_test(tests, a_server_refuses_another_version);
    tcase_add_test(tests, a_client_refuses_another_version);
    tcase_add_test(tests, a_damaged_chunk_ends_only_that_connection);
    tcase_add_test(tests, the_sender_learns_the_receivers_limit);
    tcase_add_loop_test(tests, an_endpoint_has_one_listener, 0, 2);
    tcase_add_test(tests, a_wait_sees_descriptors_and_a_call_times_out);
    tcase_add_test(tests, a_client_of_a_group_leaves_a_frozen_leader_for_a_later_one);
    tcase_add_test(tests, a_client_keeps_its_leader_when_another_groups_greets);
    tcase_add_loop_test(tests, a_client_says_why_it_has_no_leader, 0, 2);
    tcase_add_test(tests, coordinators_in_no_group_cannot_be_listed_together);
    tcase_add_test(tests, lists_are_checked);
    tcase_add_test(tests, endpoints_are_checked);
}
