/* Carries out a member's effects. Calls to etcd and reads of the store run on threads of their own. */
#include "coordinator/group/shell.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/async.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/cluster/protocol.h"

#define KEY_PREFIX "/statgrove/"
enum { PART_BYTES = 4 << 20, MAX_NAME_SIZE = 64, MAX_EVENTS_A_TURN = 256 };
enum { LISTENER_INTERVAL_MS = 50 }; /* A standby's listener only greets, so it is not waited on. */

const sg_option sg_group_options[] = {
    {"group", SG_OPTION_TEXT, offsetof(sg_group_settings, name), "NAME", "default",
     "Coordinators with the same etcd and this name are one group."},
    {"advertise", SG_OPTION_TEXT, offsetof(sg_group_settings, advertise), "ENDPOINT", NULL,
     "Where the group's other members reach this one. If not given: --listen, with this host's name for a "
     "wildcard."},
    {"failover", SG_OPTION_REAL, offsetof(sg_group_settings, failover_s), "SECONDS", "2",
     "A standby takes over when the leader is silent for so long. The leader drops a standby after half of "
     "it.",
     0.1, 3600},
    {0},
};

/* The outcome of a call on another thread, which has all of this to itself until the call ends. */
typedef struct {
    sg_async *thread;
    sg_buf argument, value;
    int64_t revision;
    sg_changes records;
    sg_error failure;
} call;

struct sg_group_shell {
    const sg_group_settings *settings;
    char key[sizeof KEY_PREFIX + MAX_NAME_SIZE];
    sg_etcd *etcd;
    sg_store *store;
    sg_net_settings net;
    sg_transport *listener, *upstream;
    sg_group *core;
    sg_group_effects *effects;
    int wake_fd;
    call etcd_call, read;
    uint64_t ticket, told_epoch;
    bool is_committing, is_copy;
};

static bool is_wildcard(const char *endpoint)
{
    const char *host = strncmp(endpoint, "tcp://", 6) == 0 ? endpoint + 6 : endpoint;
    return strncmp(host, "0.0.0.0:", 8) == 0 || strncmp(host, "[::]:", 5) == 0;
}

sg_status sg_group_shell_new(const sg_group_settings *settings, sg_group_shell **out, sg_error *err)
{
    *out = NULL;
    size_t size = strspn(settings->name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (!size || size > MAX_NAME_SIZE || settings->name[size])
        return sg_fail(err, SG_EUSAGE, "--group takes 1 to %d letters, digits, dots, dashes and underscores",
                       MAX_NAME_SIZE);
    if (settings->advertise && is_wildcard(settings->advertise))
        return sg_fail(err, SG_EUSAGE,
                       "--advertise needs this host's name or address, as the others reach it");
    sg_group_shell *shell = calloc(1, sizeof *shell);
    if (!shell)
        return sg_fail_memory(err);
    shell->settings = settings;
    snprintf(shell->key, sizeof shell->key, KEY_PREFIX "%s", settings->name);
    shell->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sg_status rc = shell->wake_fd < 0 ? sg_fail_errno(err, "cannot make an event descriptor")
                                      : sg_etcd_new(&settings->etcd, &shell->etcd, err);
    if (rc == SG_OK)
        *out = shell;
    else
        sg_group_shell_free(shell);
    return rc;
}

/* The host as the user named it, since a name may outlast its address, and the port that was bound. */
static sg_status find_endpoint(const sg_group_shell *shell, char out[SG_ENDPOINT_SIZE], sg_error *err)
{
    const char *bound = sg_transport_endpoint(shell->listener), *port = strrchr(bound, ':');
    if (shell->settings->advertise || !shell->net.endpoint || sg_endpoint_ipc_path(bound))
        return sg_endpoint_parse(shell->settings->advertise ? shell->settings->advertise : bound, false, out,
                                 err);
    sg_host_name own = sg_this_host();
    const char *host = is_wildcard(bound) ? own.text : shell->net.endpoint;
    char text[SG_ENDPOINT_SIZE];
    snprintf(text, sizeof text, "%.*s%s",
             (int)(is_wildcard(bound) ? strlen(host) : (size_t)(strrchr(host, ':') - host)), host, port);
    return sg_endpoint_parse(text, false, out, err);
}

static sg_status take_last_batch(void *out, sg_bytes key, sg_bytes value, sg_error *err)
{
    (void)key;
    return sg_group_read_batch(value, out, err);
}

static sg_status read_last_batch(sg_store *store, sg_Batch *out, sg_error *err)
{
    *out = (sg_Batch){0};
    return sg_store_scan(store, sg_bytes_of_text(SG_GROUP_BATCH_KEY), take_last_batch, out, err);
}

sg_status sg_group_refuse_member(sg_store *store, const char *folder, sg_error *err)
{
    sg_Batch last;
    SG_TRY(read_last_batch(store, &last, err));
    sg_store_info info = sg_store_describe(store);
    if (!sg_group_has_used(&info, last))
        return SG_OK;
    return sg_fail(err, SG_EINVAL,
                   "the store %s belongs to a group, whose other members may have more; start it with "
                   "--etcd, or take it out of the group with 'statgrove store promote'",
                   folder);
}

sg_status sg_group_shell_start(sg_group_shell *shell, sg_store *store, const sg_net_settings *net,
                               sg_transport *listener, sg_error *err)
{
    shell->store = store;
    shell->net = *net;
    shell->listener = listener;
    sg_transport_set_role(listener, SG_NET_STANDBY, 0, 0);
    char endpoint[SG_ENDPOINT_SIZE];
    SG_TRY(find_endpoint(shell, endpoint, err));
    sg_group_config config = {.name = shell->settings->name,
                              .endpoint = endpoint,
                              .incarnation = sg_random_id(),
                              .failover_ms = (uint64_t)(1000 * shell->settings->failover_s),
                              .part_bytes = PART_BYTES,
                              .store = sg_store_describe(store)};
    if (config.store.id)
        SG_TRY(read_last_batch(store, &config.last_batch, err));
    SG_TRY(sg_group_new(&config, sg_now_ms(), &shell->core, err));
    shell->effects = sg_group_effects_of(shell->core);
    return SG_OK;
}

/* Waits for it if need be, and gives its outcome, which the caller releases. */
static call finish(call *running)
{
    if (running->thread)
        sg_async_join(running->thread);
    call outcome = *running;
    *running = (call){0};
    return outcome;
}

static void release(call outcome)
{
    sg_buf_release(&outcome.argument);
    sg_buf_release(&outcome.value);
    sg_changes_release(&outcome.records);
}

void sg_group_shell_free(sg_group_shell *shell)
{
    if (!shell)
        return;
    sg_transport_close(shell->upstream);
    release(finish(&shell->etcd_call));
    release(finish(&shell->read));
    sg_etcd_free(shell->etcd);
    sg_group_free(shell->core);
    if (shell->wake_fd >= 0)
        close(shell->wake_fd);
    free(shell);
}

sg_group *sg_group_shell_core(sg_group_shell *shell)
{
    return shell->core;
}

int sg_group_shell_wake_fd(const sg_group_shell *shell)
{
    return shell->wake_fd;
}

static void call_etcd(void *context)
{
    sg_group_shell *shell = context;
    call *self = &shell->etcd_call;
    self->failure.status =
        self->argument.size
            ? sg_etcd_swap(shell->etcd, shell->key, shell->effects->etcd.seen_revision,
                           sg_buf_bytes(&shell->effects->etcd.seen_value), sg_buf_bytes(&self->argument),
                           &self->value, &self->revision, &self->failure)
            : sg_etcd_get(shell->etcd, shell->key, &self->value, &self->revision, &self->failure);
}

static void read_store(void *context)
{
    sg_group_shell *shell = context;
    call *self = &shell->read;
    self->failure.status = sg_store_read_after(shell->store, sg_buf_bytes(&self->argument), PART_BYTES,
                                               &self->records, &self->failure);
}

/* Takes the argument. */
static sg_status start(sg_group_shell *shell, call *self, sg_async_function *run, sg_buf *argument,
                       sg_error *err)
{
    self->argument = *argument;
    *argument = (sg_buf){0};
    return sg_async_start(run, NULL, shell, shell->wake_fd, &self->thread, err);
}

/* A message that cannot be sent would leave a gap, so its connection ends. Gives such a peer, or 0. */
static sg_peer send_messages(sg_group_shell *shell)
{
    sg_peer lost = 0;
    sg_outbox *outbox = &shell->effects->send;
    for (const sg_letter *letter = outbox->letters; letter < outbox->letters + outbox->count; letter++) {
        sg_transport *transport = letter->peer == SG_LEADER_PEER ? shell->upstream : shell->listener;
        sg_error failure;
        if (!transport || (letter->message.type &&
                           sg_transport_send(transport, letter->peer, &letter->message, &failure) == SG_OK))
            continue;
        if (letter->message.type) {
            sg_log(SG_LOG_WARNING, "cannot send: %s", failure.message);
            lost = letter->peer;
        }
        sg_transport_reset(transport, letter->peer);
    }
    sg_outbox_clear(outbox);
    return lost;
}

static void close_upstream(sg_group_shell *shell)
{
    sg_transport_close(shell->upstream);
    shell->upstream = NULL;
}

/* The member dials again when the leader has been silent for long enough. */
static sg_status take_refusal(sg_group_shell *shell, const sg_error *reason, sg_error *err)
{
    close_upstream(shell);
    return sg_group_step(shell->core, &(sg_group_event){SG_GROUP_REFUSED, .error = reason}, sg_now_ms(), err);
}

static sg_status start_commit(sg_group_shell *shell, sg_error *err)
{
    sg_changes *changes = &shell->effects->commit.changes;
    shell->is_committing = true;
    shell->is_copy = shell->effects->commit.is_copy;
    sg_store_raise_epoch(shell->store, shell->effects->commit.epoch);
    return shell->is_copy ? sg_store_submit_copy(shell->store, changes, &shell->effects->commit.part,
                                                 ++shell->ticket, err)
                          : sg_store_submit(shell->store, changes, ++shell->ticket, err);
}

static bool take(bool *is_due)
{
    bool was_due = *is_due;
    *is_due = false;
    return was_due;
}

static sg_status carry_out(sg_group_shell *shell, sg_error *err)
{
    sg_group_effects *effects = shell->effects;
    for (sg_peer lost; (lost = send_messages(shell));)
        SG_TRY(sg_group_receive(shell->core, &(sg_net_event){SG_NET_DISCONNECTED, lost}, sg_now_ms(),
                                &(bool){0}, err));
    if (take(&effects->commit.is_due))
        SG_TRY(start_commit(shell, err));
    if (shell->told_epoch != effects->leading_epoch) {
        shell->told_epoch = effects->leading_epoch;
        sg_transport_set_role(shell->listener, shell->told_epoch ? SG_NET_LEADER : SG_NET_STANDBY,
                              shell->told_epoch, sg_store_describe(shell->store).cluster);
    }
    if (take(&effects->dial.is_due)) {
        sg_error failure;
        close_upstream(shell);
        shell->net.endpoint = effects->dial.endpoint;
        if (*shell->net.endpoint && sg_transport_dial(&shell->net, &shell->upstream, &failure) != SG_OK)
            SG_TRY(take_refusal(shell, &failure, err));
    }
    if (take(&effects->etcd.is_due))
        SG_TRY(start(shell, &shell->etcd_call, call_etcd, &effects->etcd.value, err));
    return take(&effects->read.is_due) ? start(shell, &shell->read, read_store, &effects->read.after, err)
                                       : SG_OK;
}

sg_status sg_group_shell_step(sg_group_shell *shell, const sg_group_event *event, sg_error *err)
{
    SG_TRY(sg_group_step(shell->core, event, sg_now_ms(), err));
    return carry_out(shell, err);
}

sg_status sg_group_shell_receive(sg_group_shell *shell, const sg_net_event *event, bool *passes,
                                 sg_error *err)
{
    SG_TRY(sg_group_receive(shell->core, event, sg_now_ms(), passes, err));
    return carry_out(shell, err);
}

sg_status sg_group_shell_next(sg_group_shell *shell, sg_coordinator_event *event, sg_message *message,
                              sg_error *err)
{
    SG_TRY(sg_group_next(shell->core, event, message, err));
    return carry_out(shell, err);
}

static sg_status poll_call(sg_group_shell *shell, call *running, sg_group_event_kind kind, sg_error *err)
{
    if (!running->thread || !sg_async_result(running->thread))
        return SG_OK;
    call outcome = finish(running);
    sg_group_event event = {kind, sg_buf_bytes(&outcome.value), outcome.revision, .changes = &outcome.records,
                            .error = outcome.failure.status == SG_OK ? NULL : &outcome.failure};
    sg_status rc = sg_group_shell_step(shell, &event, err);
    release(outcome);
    return rc;
}

static sg_status poll_store(sg_group_shell *shell, sg_error *err)
{
    sg_error failure;
    uint64_t durable;
    sg_status rc = sg_store_poll(shell->store, &durable, &failure);
    if (durable < shell->ticket)
        return rc == SG_OK ? SG_OK
                           : sg_group_shell_step(
                                 shell, &(sg_group_event){SG_GROUP_STORE_FAILING, .error = &failure}, err);
    shell->is_committing = false;
    sg_store_info info = sg_store_describe(shell->store);
    bool has_failed = shell->is_copy && sg_store_copy_status(shell->store, &failure) != SG_OK;
    return sg_group_shell_step(
        shell, &(sg_group_event){SG_GROUP_STORED, .store = &info, .error = has_failed ? &failure : NULL},
        err);
}

static sg_status poll_upstream(sg_group_shell *shell, sg_error *err)
{
    for (int i = 0; i < MAX_EVENTS_A_TURN && shell->upstream; i++) {
        sg_net_event event;
        sg_error failure;
        if (sg_transport_receive(shell->upstream, &event, &failure) != SG_OK) {
            SG_TRY(take_refusal(shell, &failure, err));
            event.kind = SG_NET_DISCONNECTED;
        }
        if (event.kind == SG_NET_NOTHING)
            break;
        event.peer = SG_LEADER_PEER;
        sg_status rc = sg_group_shell_receive(shell, &event, &(bool){0}, err);
        sg_message_release(&event.message);
        SG_TRY(rc);
    }
    return SG_OK;
}

sg_status sg_group_shell_wait(sg_group_shell *shell, struct pollfd *fds, size_t n_fds, int timeout_ms,
                              sg_error *err)
{
    fds[n_fds] = (struct pollfd){shell->wake_fd, POLLIN};
    fds[n_fds + 1] = (struct pollfd){sg_store_fd(shell->store), POLLIN};
    timeout_ms = sg_timeout_ms(sg_now_ms(), shell->effects->wake_at_ms, timeout_ms);
    SG_TRY(sg_transport_wait(shell->upstream ? shell->upstream : shell->listener, fds,
                             n_fds + 1 + shell->is_committing,
                             shell->upstream ? SG_MIN(timeout_ms, LISTENER_INTERVAL_MS) : timeout_ms, err));
    if (fds[n_fds].revents)
        eventfd_read(shell->wake_fd, &(eventfd_t){0});
    if (fds[n_fds + 1].revents)
        SG_TRY(poll_store(shell, err));
    SG_TRY(poll_call(shell, &shell->etcd_call, SG_GROUP_ETCD, err));
    SG_TRY(poll_call(shell, &shell->read, SG_GROUP_READ, err));
    return poll_upstream(shell, err);
}
