/* What an operator does with stores: backups, restores, and starting the coordinator on the wrong one. And
 * the invariants of fencing, judged from a tree of all commits that the simulator keeps for itself. */
#include "tests/sim/disk.h"

void sim_copy_store(store *to, const store *from)
{
    sim_empty_store(to);
    *to = (store){.last = from->last, .may_stop = from->may_stop, .has_stopped = from->has_stopped};
    ck_assert(SG_GROW(to->records, to->records_capacity, from->n_records));
    for (; to->n_records < from->n_records; to->n_records++) {
        const record *copied = &from->records[to->n_records];
        to->records[to->n_records] = (record){sg_blob_ref(copied->key), sg_blob_ref(copied->value)};
    }
}

/* The coordinator's last commit may still land, so it dies before any store changes. */
static void switch_to(sim *cluster, store *next, uint64_t restart_ms)
{
    sim_kill_coordinator(cluster, restart_ms);
    cluster->store = next;
}

static void supersede_others(sim *cluster, store *promoted)
{
    sim_delete_record(promoted, SG_SUPERSEDED_KEY);
    promoted->last.restored_ms = ++cluster->n_restores;
    promoted->may_stop = promoted->has_stopped = false;
}

void sim_back_up(sim *cluster)
{
    sim_copy_store(&cluster->stores[SIM_BACKUP], &cluster->stores[SIM_LATEST]);
}

void sim_restore(sim *cluster, uint64_t restart_ms)
{
    store *latest = &cluster->stores[SIM_LATEST];
    switch_to(cluster, latest, restart_ms);
    sim_copy_store(&cluster->stores[SIM_OLD], latest);
    sim_copy_store(latest, &cluster->stores[SIM_BACKUP]);
    supersede_others(cluster, latest);
}

void sim_start_on(sim *cluster, sim_store which, uint64_t restart_ms)
{
    switch_to(cluster, &cluster->stores[which], restart_ms);
    if (which == SIM_COPY)
        sim_copy_store(cluster->store, &cluster->stores[SIM_BACKUP]);
}

void sim_promote(sim *cluster, uint64_t restart_ms)
{
    switch_to(cluster, cluster->store, restart_ms);
    supersede_others(cluster, cluster->store);
}

void sim_put_right(sim *cluster)
{
    if (cluster->store != &cluster->stores[SIM_LATEST])
        sim_start_on(cluster, SIM_LATEST, 1);
    if (cluster->store->may_stop)
        sim_promote(cluster, 1);
}

void sim_note_commit(sim *cluster)
{
    if (!cluster->parents.size)
        sg_buf_put(&cluster->parents, &(size_t){0}, sizeof(size_t));
    sg_buf_put(&cluster->parents, &cluster->store->last.commit, sizeof(size_t));
    cluster->store->last.commit = cluster->parents.size / sizeof(size_t) - 1;
    cluster->store->last.epoch = cluster->epoch;
}

static bool store_has(const sim *cluster, view seen)
{
    view own = cluster->store->last;
    while (own.commit > seen.commit)
        own.commit = ((const size_t *)cluster->parents.data)[own.commit];
    return own.cluster == seen.cluster && own.restored_ms == seen.restored_ms && own.commit == seen.commit;
}

bool sim_owes_promises(const sim *cluster)
{
    const node *client = &cluster->nodes[SIM_CLIENT];
    return store_has(cluster, client->seen[client->cluster]);
}

void sim_note_heard(node *peer, const event *parcel)
{
    const sg_message *message = &parcel->message;
    view told = parcel->view, *seen = &peer->seen[told.cluster];
    if (message->status == SG_ESUPERSEDED) {
        view *present = &peer->seen[peer->cluster];
        if (peer->core && present->epoch == told.epoch)
            present->commit = present->epoch = 0;
        return;
    }
    bool is_later = told.restored_ms != seen->restored_ms ? told.restored_ms > seen->restored_ms
                                                          : told.commit > seen->commit;
    if (!seen->cluster || (peer->cluster == told.cluster && is_later))
        *seen = told;
    peer->cluster = told.cluster;
}

void sim_note_delivery(sim *cluster, view seen)
{
    view own = cluster->store->last;
    bool is_lacking = seen.cluster && !store_has(cluster, seen);
    cluster->must_tell_loss =
        is_lacking && (seen.cluster != own.cluster || seen.restored_ms < own.restored_ms);
    cluster->must_stop |= is_lacking && !cluster->must_tell_loss;
    cluster->store->may_stop |= cluster->must_stop;
}

void sim_check_fencing(sim *cluster, const sg_message *sent)
{
    bool is_refusal = sent->type == sg_ClusterType_MSG_REFUSED;
    if (is_refusal && sent->status == SG_ESUPERSEDED) {
        if (!cluster->store->may_stop)
            sim_violate(cluster, "a coordinator stopped though nobody had seen a later history");
        /* While commits fail, it refuses without having recorded that. */
        cluster->store->has_stopped |= !cluster->disk_full_until_ms;
    } else if (sent->type == sg_ClusterType_MSG_STATUS) {
        return;
    } else if (cluster->must_stop || cluster->store->has_stopped) {
        sim_violate(cluster, "not fenced: a superseded coordinator has served");
    } else if (is_refusal != cluster->must_tell_loss) {
        sim_violate(cluster, is_refusal ? "a loss was made up" : "not fenced: a peer was not told of a loss");
    }
}
