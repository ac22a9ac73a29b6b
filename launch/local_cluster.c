/* Starts, drives and ends a coordinator in this process and its workers. */
#include "launch/local_cluster.h"

#include "boost/trainer/trainer.h"
#include "common/base/log.h"
#include "data/formats/output.h"

sg_status sg_local_cluster_open(sg_local_cluster *cluster, sg_error *err)
{
    const sg_launch *launch = cluster->launch;
    sg_server_config config = {.job_type = &sg_boost_job,
                               .settings = launch->settings->coordinator,
                               .observer = launch->observer,
                               .closed = true};
    if (launch->leader) {
        config.listen = sg_leader_address(launch->leader);
        launch->spec->n_workers_expected = sg_leader_rank(launch->leader)->place.n_ranks;
    } else if (launch->settings->run.workers) {
        SG_TRY(
            sg_worker_processes_new(&launch->settings->run, launch->has_many_jobs, &cluster->workers, err));
        config.listen = sg_worker_processes_address(cluster->workers);
    }
    return sg_state_folder_open(&cluster->state, launch, config, &cluster->server, err);
}

sg_status sg_local_cluster_start_workers(sg_local_cluster *cluster, sg_error *err)
{
    if (cluster->launch->leader)
        return sg_leader_start_work(cluster->launch->leader, sg_server_endpoint(cluster->server), err);
    if (cluster->workers)
        return sg_worker_processes_start(cluster->workers, err);
    return sg_in_process_worker_start(&cluster->own_worker, cluster->launch, err);
}

sg_status sg_local_cluster_turn(sg_local_cluster *cluster, uint64_t progress, sg_error *err)
{
    const sg_launch *launch = cluster->launch;
    /* No rank is replaced, so a job that does not fit on those that are left must not wait for more. */
    if (launch->leader)
        SG_TRY(sg_leader_poll(launch->leader, &launch->spec->n_workers_expected, &cluster->is_stopped, err));
    else if (cluster->workers)
        SG_TRY(sg_worker_processes_replace_dead(cluster->workers, progress, err));
    else
        return sg_in_process_worker_turn(&cluster->own_worker, cluster->server, launch->listener.stop, err);
    return sg_server_turn(cluster->server, NULL, 0, SG_PROGRESS_INTERVAL_MS, err);
}

void sg_local_cluster_stop_workers(sg_local_cluster *cluster)
{
    sg_worker_processes_stop(cluster->workers);
    sg_in_process_worker_release(&cluster->own_worker);
}

sg_status sg_local_cluster_deliver(sg_local_cluster *cluster, uint64_t id, sg_error *err)
{
    const sg_trainer *trainer;
    SG_TRY(sg_coordinator_job_trainer(sg_server_core(cluster->server), id, &trainer, err));
    if (!cluster->launch->model_path)
        return sg_trainer_model(trainer, cluster->launch->model, err);
    SG_SCOPED(sg_buf) file = {0};
    SG_TRY(sg_trainer_write_model(trainer, &file, err));
    return sg_named_output_write(cluster->launch->model_path, SG_CONTENT_JSON, sg_buf_bytes(&file), err);
}

static bool succeeds_or_warns(sg_status rc, const sg_error *err)
{
    if (rc != SG_OK)
        sg_log(SG_LOG_WARNING, "%s", err->message);
    return rc == SG_OK;
}

/* The state comes before the ranks, as a launcher gives little time after SIGTERM. Trouble here costs no
 * result, so it does not replace the run's outcome. */
bool sg_local_cluster_close(sg_local_cluster *cluster, bool discard, bool has_job)
{
    sg_error err;
    sg_state_folder *state = &cluster->state;
    sg_local_cluster_stop_workers(cluster);
    bool is_saved = !discard && state->folder && has_job &&
                    succeeds_or_warns(sg_state_folder_save(state, cluster->server, &err), &err);
    if (cluster->launch->leader)
        sg_leader_end_work(cluster->launch->leader);
    succeeds_or_warns(sg_state_folder_close(state, cluster->server, discard && cluster->server, &err), &err);
    sg_worker_processes_free(cluster->workers);
    return is_saved;
}
