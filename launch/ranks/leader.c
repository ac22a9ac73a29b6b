#include "launch/ranks/leader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/cluster/protocol.h"
#include "common/net/keys.h"
#include "launch/ranks/card.h"
#include "launch/ranks/desk.h"
#include "launch/ranks/hand.h"

enum { POLL_MS = 2, REPUBLISH_MS = 1000, LEAVE_MS = 2000 };
enum { DESK_PORT, COORDINATOR_PORT }; /* From --port. */

struct sg_leader {
    const sg_rank *rank;
    sg_card card;
    sg_card_access access;
    sg_desk *desk;
    sg_hand *hand;
    bool has_gathered;
};

static int port_of(const char *endpoint)
{
    return (int)strtol(strrchr(endpoint, ':') + 1, NULL, 10);
}

static sg_status make_card(const sg_rank *rank, sg_card *card, sg_error *err)
{
    sg_copy_printable(card->host, sizeof card->host, sg_bytes_of_text(sg_this_host().text));
    card->id = sg_random_id();
    if (rank->options->interface || rank->place.n_local_ranks < rank->place.n_ranks)
        SG_TRY(sg_addresses_find(rank->options->interface, &card->addresses, err));
    else
        card->addresses = (sg_addresses){{"127.0.0.1"}, 1};
    if (rank->net->key_file || rank->net->insecure)
        return SG_OK;
    sg_keyring ring = {.count = 1};
    SG_TRY(sg_cluster_key_generate(&ring.keys[0], err));
    FILE *text = fmemopen(card->key, sizeof card->key, "w");
    if (!text)
        return sg_fail_memory(err);
    sg_keyring_print(&ring, text);
    fclose(text);
    return SG_OK;
}

static const sg_net_settings *listen_at(sg_leader *leader, int nth_port)
{
    int first_port = (int)leader->rank->options->port;
    return sg_card_access_at(&leader->access, sg_addresses_cover(&leader->card.addresses),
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

/* Each rank takes two descriptors, and more while it tries the addresses. The usual limit is 1024. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static sg_status open_desk(sg_leader *leader, sg_error *err)
{
    allow_many_files();
    SG_TRY(make_card(leader->rank, &leader->card, err));
    SG_TRY(sg_card_access_open(&leader->access, leader->rank, &leader->card, err));
    sg_transport *transport;
    if (leader->rank->options->port) { /* Better to know now than once the data is read. */
        SG_TRY(open_port(leader, COORDINATOR_PORT, &transport, err));
        sg_transport_close(transport);
    }
    SG_TRY(open_port(leader, DESK_PORT, &transport, err));
    leader->card.port = port_of(sg_transport_endpoint(transport));
    return sg_desk_open(leader->rank, leader->card.id, transport, &leader->desk, err);
}

static void describe_wait(sg_leader *leader, sg_error *out)
{
    char absent[128];
    sg_desk_name_absent(leader->desk, absent, sizeof absent);
    sg_error_set(out, SG_ETIMEOUT, "%s of %u, which must see the folder %s and reach port %d of %s", absent,
                 leader->rank->place.n_ranks, leader->rank->folder, leader->card.port, leader->card.host);
}

/* As no rank can come late, none is left waiting for a run that was over before it started. */
static sg_status await_ranks(sg_leader *leader, sg_error *err)
{
    const sg_rank *rank = leader->rank;
    uint64_t started_ms = sg_now_ms(), publish_at_ms = 0, word_at_ms = SG_RANK_FIRST_WORD_MS;
    for (sg_roll roll;; poll(NULL, 0, POLL_MS)) {
        SG_TRY(sg_desk_roll(leader->desk, &roll, err));
        if (roll.stopping_rank)
            return sg_fail(err, SG_ECANCELLED, "stopped by a signal to rank %u", roll.stopping_rank);
        if (roll.n_seen + 1 == rank->place.n_ranks)
            return SG_OK;
        uint64_t waited_ms = sg_now_ms() - started_ms;
        if (waited_ms >= publish_at_ms) {
            SG_TRY(sg_card_publish(rank, &leader->card, err));
            publish_at_ms = waited_ms + REPUBLISH_MS;
        }
        bool is_late = (double)waited_ms >= rank->options->rank_wait_s * 1000;
        if (!is_late && waited_ms < word_at_ms)
            continue;
        sg_error awaited;
        describe_wait(leader, &awaited);
        if (is_late)
            return sg_fail(err, SG_ETIMEOUT, "waited %g s (--rank-wait) for %s", rank->options->rank_wait_s,
                           awaited.message);
        sg_log(SG_LOG_WARNING, "waiting for %s", awaited.message);
        word_at_ms = waited_ms + SG_RANK_NEXT_WORD_MS;
    }
}

sg_status sg_leader_gather(const sg_rank *rank, sg_leader **out, sg_error *err)
{
    sg_leader *leader = *out = calloc(1, sizeof *leader);
    if (!leader)
        return sg_fail_memory(err);
    leader->rank = rank;
    SG_TRY(open_desk(leader, err));
    sg_status rc = await_ranks(leader, err);
    sg_card_remove(rank);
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
    sg_desk_post(leader->desk, (sg_Notice){.work_port = (uint32_t)port});
    const sg_addresses *addresses = &leader->card.addresses;
    const char *own = addresses->count == 1 ? addresses->items[0] : "127.0.0.1";
    return sg_hand_start(leader->rank, sg_card_access_at(&leader->access, own, port), &leader->hand, err);
}

sg_status sg_leader_tend(sg_leader *leader, uint32_t *n_ranks, bool *must_stop, sg_error *err)
{
    sg_roll roll;
    SG_TRY(sg_desk_roll(leader->desk, &roll, err));
    *n_ranks = roll.n_present + 1;
    *must_stop = roll.stopping_rank != 0;
    return sg_hand_check(leader->hand, err);
}

/* A rank that is frozen or cut off must not hold up the rest. */
static void await_leaving(sg_leader *leader, bool for_good)
{
    sg_roll roll;
    for (uint64_t deadline_ms = sg_now_ms() + LEAVE_MS; sg_desk_roll(leader->desk, &roll, NULL) == SG_OK &&
                                                        (for_good ? roll.n_present : roll.n_working) &&
                                                        sg_now_ms() < deadline_ms;)
        poll(NULL, 0, POLL_MS);
}

void sg_leader_end_work(sg_leader *leader)
{
    sg_desk_post(leader->desk, (sg_Notice){0});
    sg_hand_free(leader->hand);
    leader->hand = NULL;
    await_leaving(leader, false);
}

/* For the ranks that the desk cannot tell. It stays until a later run in that folder removes it. */
static void leave_word(const sg_rank *rank)
{
    sg_error err;
    if (rank->place.is_attempt_unique && rank->place.n_ranks > 1 &&
        sg_card_publish(rank, &(sg_card){.id = sg_random_id(), .has_failed = true}, &err) != SG_OK)
        sg_log(SG_LOG_INFO, "%s", err.message);
}

void sg_leader_close(sg_leader *leader, sg_status outcome)
{
    if (!leader)
        return;
    if (!leader->has_gathered)
        leave_word(leader->rank);
    if (leader->desk) {
        sg_desk_post(leader->desk, (sg_Notice){.is_over = true, .outcome = outcome});
        await_leaving(leader, true);
    }
    sg_hand_free(leader->hand);
    sg_desk_free(leader->desk);
    sg_card_access_release(&leader->access);
    free(leader);
}
