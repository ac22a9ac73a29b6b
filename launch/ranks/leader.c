/* Rank 0: publishes the rendezvous file, waits for the ranks, and tells them what to do. */
#include "launch/ranks/leader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/system.h"
#include "common/cluster/protocol.h"
#include "common/net/keys.h"
#include "launch/ranks/rendezvous_file.h"
#include "launch/ranks/rendezvous_server.h"
#include "launch/ranks/worker_thread.h"

enum { POLL_MS = 2, REPUBLISH_MS = 1000, LEAVE_MS = 2000 };
enum { RENDEZVOUS_PORT, COORDINATOR_PORT }; /* From --port. */

struct sg_leader {
    const sg_rank *rank;
    sg_rendezvous_file file;
    sg_rank_endpoint access;
    sg_rendezvous_server *server;
    sg_worker_thread *worker_thread;
    bool has_gathered;
};

static int port_of(const char *endpoint)
{
    return (int)strtol(strrchr(endpoint, ':') + 1, NULL, 10);
}

static sg_status make_file(const sg_rank *rank, sg_rendezvous_file *file, sg_error *err)
{
    sg_copy_printable(file->host, sizeof file->host, sg_bytes_of_text(sg_this_host().text));
    file->id = sg_random_id();
    if (rank->options->interface || rank->place.n_local_ranks < rank->place.n_ranks)
        SG_TRY(sg_addresses_find(rank->options->interface, &file->addresses, err));
    else
        file->addresses = (sg_addresses){{"127.0.0.1"}, 1};
    if (rank->net->key_file || rank->net->insecure)
        return SG_OK;
    sg_keyring ring = {.count = 1};
    SG_TRY(sg_cluster_key_generate(&ring.keys[0], err));
    FILE *text = fmemopen(file->key, sizeof file->key, "w");
    if (!text)
        return sg_fail_memory(err);
    sg_keyring_print(&ring, text);
    fclose(text);
    return SG_OK;
}

static const sg_net_settings *listen_at(sg_leader *leader, int nth_port)
{
    int first_port = (int)leader->rank->options->port;
    return sg_rank_endpoint_at(&leader->access, sg_addresses_cover(&leader->file.addresses),
                               first_port ? first_port + nth_port : 0);
}

static sg_status open_port(sg_leader *leader, int nth_port, sg_transport **out, sg_error *err)
{
    sg_status rc = sg_transport_listen(listen_at(leader, nth_port), out, err);
    if (rc == SG_EBUSY)
        sg_error_set(err, rc, "another process listens at %s; choose another --port",
                     leader->access.endpoint);
    return rc;
}

/* Waits for every rank, since one that came late could wait in vain for a run that is already over. */
static sg_status await_ranks(sg_leader *leader, sg_error *err)
{
    const sg_rank *rank = leader->rank;
    uint64_t started_ms = sg_now_ms(), publish_at_ms = 0, warn_at_ms = SG_RANK_FIRST_WARNING_MS;
    for (sg_rank_counts counts;; poll(NULL, 0, POLL_MS)) {
        SG_TRY(sg_rendezvous_server_count(leader->server, &counts, err));
        if (counts.stopping_rank)
            return sg_fail(err, SG_ECANCELLED, "stopped by a signal to rank %u", counts.stopping_rank);
        if (counts.n_seen + 1 == rank->place.n_ranks)
            return SG_OK;
        uint64_t waited_ms = sg_now_ms() - started_ms;
        if (waited_ms >= publish_at_ms) {
            SG_TRY(sg_rendezvous_file_publish(rank, &leader->file, err));
            publish_at_ms = waited_ms + REPUBLISH_MS;
        }
        bool is_late = (double)waited_ms >= rank->options->rank_wait_s * 1000;
        if (!is_late && waited_ms < warn_at_ms)
            continue;
        sg_error awaited;
        char absent[128];
        sg_rendezvous_server_name_absent(leader->server, absent, sizeof absent);
        sg_error_set(&awaited, SG_ETIMEOUT, "%s of %u, which must see the folder %s and reach port %d of %s",
                     absent, leader->rank->place.n_ranks, leader->rank->folder, leader->file.port,
                     leader->file.host);
        if (is_late)
            return sg_fail(err, SG_ETIMEOUT, "waited %g s (--rank-wait) for %s", rank->options->rank_wait_s,
                           awaited.message);
        sg_log(SG_LOG_WARNING, "waiting for %s", awaited.message);
        warn_at_ms = waited_ms + SG_RANK_NEXT_WARNING_MS;
    }
}

sg_status sg_leader_new(const sg_rank *rank, sg_leader **out, sg_error *err)
{
    if (!(*out = calloc(1, sizeof **out)))
        return sg_fail_memory(err);
    (*out)->rank = rank;
    return SG_OK;
}

sg_status sg_leader_gather(sg_leader *leader, sg_error *err)
{
    /* Each rank takes two descriptors, and more while it tries the addresses. The usual limit is 1024. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    SG_TRY(make_file(leader->rank, &leader->file, err));
    SG_TRY(sg_rank_endpoint_init(&leader->access, leader->rank, &leader->file, err));
    sg_transport *transport;
    if (leader->rank->options->port) { /* Better to know now than once the data is read. */
        SG_TRY(open_port(leader, COORDINATOR_PORT, &transport, err));
        sg_transport_close(transport);
    }
    SG_TRY(open_port(leader, RENDEZVOUS_PORT, &transport, err));
    leader->file.port = port_of(sg_transport_endpoint(transport));
    SG_TRY(sg_rendezvous_server_new(leader->rank, leader->file.id, transport, &leader->server, err));
    sg_status rc = await_ranks(leader, err);
    sg_rendezvous_file_remove(leader->rank);
    leader->has_gathered = rc == SG_OK;
    return rc;
}

const sg_rank *sg_leader_rank(const sg_leader *leader)
{
    return leader->rank;
}

const sg_net_settings *sg_leader_address(sg_leader *leader)
{
    return listen_at(leader, COORDINATOR_PORT);
}

sg_status sg_leader_start_work(sg_leader *leader, const char *endpoint, sg_error *err)
{
    int port = port_of(endpoint);
    sg_rendezvous_server_broadcast(leader->server, (sg_Notice){.work_port = (uint32_t)port});
    const sg_addresses *addresses = &leader->file.addresses;
    const char *own = addresses->count == 1 ? addresses->items[0] : "127.0.0.1";
    return sg_worker_thread_new(leader->rank, sg_rank_endpoint_at(&leader->access, own, port),
                                &leader->worker_thread, err);
}

sg_status sg_leader_poll(sg_leader *leader, uint32_t *n_ranks, bool *must_stop, sg_error *err)
{
    sg_rank_counts counts;
    SG_TRY(sg_rendezvous_server_count(leader->server, &counts, err));
    *n_ranks = counts.n_present + 1;
    *must_stop = counts.stopping_rank != 0;
    return sg_worker_thread_check(leader->worker_thread, err);
}

/* A rank that is frozen or cut off must not hold up the rest. */
static void await_leaving(sg_leader *leader, bool for_good)
{
    sg_rank_counts counts;
    for (uint64_t deadline_ms = sg_now_ms() + LEAVE_MS;
         sg_rendezvous_server_count(leader->server, &counts, NULL) == SG_OK &&
         (for_good ? counts.n_present : counts.n_working) && sg_now_ms() < deadline_ms;)
        poll(NULL, 0, POLL_MS);
}

void sg_leader_end_work(sg_leader *leader)
{
    sg_rendezvous_server_broadcast(leader->server, (sg_Notice){0});
    sg_worker_thread_free(leader->worker_thread);
    leader->worker_thread = NULL;
    await_leaving(leader, false);
}

void sg_leader_finish(sg_leader *leader, sg_status outcome)
{
    if (!leader)
        return;
    const sg_rank *rank = leader->rank;
    sg_rendezvous_file failure = {.id = sg_random_id(), .has_failed = true};
    sg_error err;
    /* Tells the ranks that have not connected yet. The file stays until a later run in that folder removes
     * it. */
    if (!leader->has_gathered && rank->place.is_attempt_unique && rank->place.n_ranks > 1 &&
        sg_rendezvous_file_publish(rank, &failure, &err) != SG_OK)
        sg_log(SG_LOG_INFO, "%s", err.message);
    if (leader->server) {
        sg_rendezvous_server_broadcast(leader->server, (sg_Notice){.is_over = true, .outcome = outcome});
        await_leaving(leader, true);
    }
    sg_worker_thread_free(leader->worker_thread);
    sg_rendezvous_server_free(leader->server);
    sg_rank_endpoint_release(&leader->access);
    free(leader);
}
