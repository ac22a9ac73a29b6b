/* Finds rank 0. All addresses are dialled at once, as a wrong one may stay silent for minutes. Only the right
 * server passes the handshake and knows the file's id, so an address that leads elsewhere from here, such as
 * that of a container bridge, is never taken. */
#include "launch/ranks/rendezvous_client.h"

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"

enum {
    POLL_MS = 2,
    MAX_READ_INTERVAL_MS = 1000,
    BETTER_ADDRESS_MS = 250, /* After the first answer, for one over a faster link. */
};

typedef struct {
    const sg_rank *rank;
    sg_rendezvous_client *client;
    sg_transport *dialled[SG_MAX_ADDRESSES]; /* NULL for an address that has failed. */
    size_t best;
    uint64_t answered_ms; /* 0 until there is a best. */
    sg_error last_failure;
} search;

sg_status sg_presence_send(sg_transport *transport, const sg_rendezvous_file *file, sg_Presence presence,
                           sg_error *err)
{
    sg_message message = {.type = sg_RankType_RANK_PRESENCE, .epoch = file->id};
    SG_TRY(sg_message_set_body(&message, sg_Presence_fields, &presence, err));
    return sg_transport_send(transport, SG_SERVER_PEER, &message, err);
}

bool sg_notice_take(sg_net_event *event, const sg_rendezvous_file *file, sg_Notice *out)
{
    const sg_message *message = &event->message;
    bool is_notice = event->kind == SG_NET_MESSAGE && message->type == sg_RankType_RANK_NOTICE &&
                     message->epoch == file->id &&
                     sg_message_get_body(message, sg_Notice_fields, out, NULL) == SG_OK;
    sg_message_release(&event->message);
    return is_notice;
}

static void hang_up(search *self, size_t index)
{
    sg_transport_close(self->dialled[index]);
    self->dialled[index] = NULL;
}

static void hang_up_all(search *self)
{
    for (size_t i = 0; i < SG_MAX_ADDRESSES; i++)
        hang_up(self, i);
}

/* An unusable file may be a killed run's, which rank 0 is about to replace, so it is no failure yet. */
static sg_status read_file(search *self, sg_error *err)
{
    sg_rendezvous_client *client = self->client;
    sg_rendezvous_file file;
    sg_error failure;
    if (sg_rendezvous_file_read(self->rank, &file, &failure) != SG_OK) {
        if (!client->file.id || failure.status != SG_ENOTFOUND)
            sg_error_set(&self->last_failure, failure.status, "%s%s", failure.message,
                         failure.status == SG_ENOTFOUND ? "; do all ranks see that folder?" : "");
        return SG_OK;
    }
    if (file.has_failed)
        return sg_fail(err, SG_EIO, "rank %u: rank 0 failed before they met%s%s", self->rank->place.rank,
                       client->file.id ? ", and " : "", client->file.id ? self->last_failure.message : "");
    if (file.id == client->file.id)
        return SG_OK;
    hang_up_all(self);
    sg_rendezvous_client_release(client);
    client->file = file;
    SG_TRY(sg_rank_endpoint_init(&client->access, self->rank, &file, err));
    sg_error_set(&self->last_failure, SG_ETIMEOUT, "%s does not answer at port %d of", file.host, file.port);
    for (size_t i = 0; i < file.addresses.count; i++)
        sg_error_set(&self->last_failure, SG_ETIMEOUT, "%s%s %s", self->last_failure.message, i ? " or" : "",
                     file.addresses.items[i]);
    for (size_t i = 0; i < file.addresses.count; i++)
        if (sg_transport_dial(sg_rank_endpoint_at(&client->access, file.addresses.items[i], file.port),
                              &self->dialled[i], &failure) != SG_OK)
            self->last_failure = failure;
    return SG_OK;
}

static sg_status receive(search *self, size_t index, sg_error *err)
{
    for (;;) {
        sg_net_event event;
        sg_Notice notice;
        SG_TRY(sg_transport_receive(self->dialled[index], &event, err));
        if (event.kind == SG_NET_NOTHING)
            return SG_OK;
        if (event.kind == SG_NET_CONNECTED)
            SG_TRY(sg_presence_send(self->dialled[index], &self->client->file, (sg_Presence){0}, err));
        if (!sg_notice_take(&event, &self->client->file, &notice))
            continue;
        self->best = self->answered_ms ? SG_MIN(self->best, index) : index;
        self->answered_ms = self->answered_ms ? self->answered_ms : sg_now_ms();
    }
}

static bool is_found(search *self)
{
    for (size_t i = 0; i < SG_MAX_ADDRESSES; i++) {
        sg_error failure;
        if (self->dialled[i] && receive(self, i, &failure) != SG_OK) {
            self->last_failure = failure;
            self->answered_ms = i == self->best ? 0 : self->answered_ms;
            hang_up(self, i);
        }
    }
    return self->answered_ms && (self->best == 0 || sg_now_ms() >= self->answered_ms + BETTER_ADDRESS_MS);
}

static sg_status find(search *self, const atomic_bool *stop, sg_error *err)
{
    uint32_t rank = self->rank->place.rank;
    double limit_s = self->rank->options->rank_wait_s;
    uint64_t started_ms = sg_now_ms(), read_at_ms = 0, warn_at_ms = SG_RANK_FIRST_WARNING_MS;
    for (; !is_found(self); poll(NULL, 0, POLL_MS)) {
        uint64_t waited_ms = sg_now_ms() - started_ms;
        if (*stop)
            return sg_fail(err, SG_ECANCELLED, "rank %u was stopped while it waited for rank 0", rank);
        if (self->answered_ms)
            continue;
        if (waited_ms >= read_at_ms) {
            SG_TRY(read_file(self, err));
            /* Ever more rarely, as there may be thousands of ranks on one file server. */
            read_at_ms = waited_ms + SG_MIN(POLL_MS + waited_ms / 4, MAX_READ_INTERVAL_MS);
        }
        if ((double)waited_ms >= limit_s * 1000)
            return sg_fail(err, SG_ETIMEOUT, "rank %u waited %g s (--rank-wait) for rank 0: %s", rank,
                           limit_s, self->last_failure.message);
        if (waited_ms >= warn_at_ms) {
            sg_log(SG_LOG_WARNING, "rank %u is waiting for rank 0: %s", rank, self->last_failure.message);
            warn_at_ms = waited_ms + SG_RANK_NEXT_WARNING_MS;
        }
    }
    return SG_OK;
}

sg_status sg_rendezvous_client_init(sg_rendezvous_client *client, const sg_rank *rank,
                                    const atomic_bool *stop, sg_error *err)
{
    search self = {.rank = rank, .client = client};
    /* If rank 0 cannot make the folder it cannot say so either, so each rank finds that out itself. */
    SG_TRY(sg_folder_make(rank->folder, 0700, err));
    sg_status rc = find(&self, stop, err);
    if (rc == SG_OK) {
        client->address = client->file.addresses.items[self.best];
        client->transport = self.dialled[self.best];
        self.dialled[self.best] = NULL;
        sg_log(SG_LOG_INFO, "rank %u found rank 0 on %s, at %s", rank->place.rank, client->file.host,
               client->address);
    }
    hang_up_all(&self);
    return rc;
}

void sg_rendezvous_client_release(sg_rendezvous_client *client)
{
    sg_transport_close(client->transport);
    client->transport = NULL;
    sg_rank_endpoint_release(&client->access);
}
