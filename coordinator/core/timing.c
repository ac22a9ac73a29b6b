/* Where a round's time goes. Each step, from its request to the next one, is cut into four parts:
 *
 *     | compute: the workers' mean | waiting: for the slowest | wire: the rest | merge |
 *
 * Merging counts only after the slowest worker's computing has ended; before that it delays nothing. Time
 * with no step under way, and that of a step that is dropped, is waiting too. Nothing here steers the job. */
#include <math.h>

#include "coordinator/core/state.h"

#define MEMORY_S 5.0 /* Means forget a round over about so much time. */

static const char *const part_names[SG_N_TIME_PARTS] = {"compute", "wire", "merge", "waiting"};

static void spend(sg_run *run, sg_time_part part, double microseconds)
{
    run->core->time_s[part] += microseconds / 1e6;
    run->timing.parts[part].current += microseconds / 1e6;
}

static void end_step(sg_run *run, uint64_t ended_us)
{
    sg_timing *timing = &run->timing;
    double whole = (double)(ended_us - timing->counted_us), slowest = 0, sum = 0, n_answers = 0, merge = 0;
    for (size_t i = 0; i < run->n_workers; i++) {
        const sg_worker_timing *worker = &run->workers[i]->timing;
        if (worker->merged_us <= timing->counted_us)
            continue;
        /* A worker's own clock may disagree with ours. */
        double compute = (double)SG_MIN(worker->compute_us, worker->arrived_us - timing->counted_us);
        slowest = fmax(slowest, compute);
        sum += compute;
        n_answers++;
    }
    double computed_us = (double)timing->counted_us + slowest, mean = sum / fmax(n_answers, 1);
    for (size_t i = 0; i < run->n_workers; i++) {
        const sg_worker_timing *worker = &run->workers[i]->timing;
        merge += fmax((double)worker->merged_us - fmax((double)worker->arrived_us, computed_us), 0);
    }
    spend(run, SG_TIME_COMPUTE, mean);
    spend(run, SG_TIME_WAITING, slowest - mean);
    spend(run, SG_TIME_MERGE, merge);
    spend(run, SG_TIME_WIRE, fmax(whole - slowest - merge, 0));
}

static void fold(sg_round_mean *mean, double kept, double n_rounds)
{
    *mean =
        (sg_round_mean){.sum = mean->sum * kept + mean->current, .weight = mean->weight * kept + n_rounds};
}

static void end_rounds(sg_run *run, double n_rounds)
{
    sg_timing *timing = &run->timing;
    double round_s = 0;
    for (size_t part = 0; part < SG_N_TIME_PARTS; part++)
        round_s += timing->parts[part].current;
    /* A placement sets a new pace. Its first round also loads the data, so the second replaces that too. */
    double kept = timing->n_rounds_placed++ < 2 ? 0 : MEMORY_S / (MEMORY_S + round_s);
    for (size_t part = 0; part < SG_N_TIME_PARTS; part++)
        fold(&timing->parts[part], kept, n_rounds);
    for (size_t i = 0; i < run->n_workers; i++) {
        sg_worker_timing *worker = &run->workers[i]->timing;
        if (worker->response.current > 0) {
            fold(&worker->compute, kept, n_rounds);
            fold(&worker->response, kept, n_rounds);
        }
    }
}

static void forget_rounds(sg_run *run)
{
    run->timing.n_rounds_placed = 0;
    for (size_t part = 0; part < SG_N_TIME_PARTS; part++)
        run->timing.parts[part] = (sg_round_mean){0};
    for (size_t i = 0; i < run->n_workers; i++)
        run->workers[i]->timing = (sg_worker_timing){0};
}

static void note_answer(sg_worker_state *answered, uint64_t compute_us, uint64_t response_us,
                        uint64_t started_us, uint64_t ended_us)
{
    sg_worker_timing *worker = &answered->timing;
    worker->compute_us = compute_us;
    worker->arrived_us = started_us;
    worker->merged_us = ended_us;
    worker->compute.current += (double)compute_us / 1e6;
    worker->response.current += (double)response_us / 1e6;
}

static void note_time(sg_run *run, uint64_t started_us, uint64_t ended_us)
{
    sg_timing *timing = &run->timing;
    bool is_within_step = run->is_placed && run->accumulator.stamp == timing->stamp;
    if (timing->answered)
        note_answer(timing->answered, timing->answered_compute_us, started_us - timing->counted_us,
                    started_us, ended_us);
    /* The reducers' merging counts as wire, and the last merge here as the first worker's. */
    for (size_t rank = 0; timing->have_all_answered && run->is_placed && rank < run->n_owners; rank++) {
        uint64_t compute_us = run->owners[rank]->links.compute_us;
        note_answer(run->owners[rank], compute_us, compute_us, started_us, rank ? started_us : ended_us);
    }
    timing->answered = NULL;
    timing->have_all_answered = false;
    if (is_within_step)
        return;
    if (timing->has_ended_step)
        end_step(run, ended_us);
    else if (timing->counted_us)
        spend(run, SG_TIME_WAITING, (double)(ended_us - timing->counted_us));

    uint64_t n_rounds = run->job->n_rounds_done;
    if (!timing->counted_us || run->job->phase < SG_PHASE_ROUNDS)
        forget_rounds(run);
    else if (n_rounds > timing->n_rounds_done)
        end_rounds(run, (double)(n_rounds - timing->n_rounds_done));
    timing->has_ended_step = false;
    timing->n_rounds_done = n_rounds;
    timing->stamp = run->accumulator.stamp;
    timing->counted_us = ended_us;
}

void sg_coordinator_note_time(sg_coordinator *core, uint64_t started_us, uint64_t ended_us)
{
    for (size_t i = 0; i < core->n_runs; i++)
        if (core->runs[i]->job)
            note_time(core->runs[i], started_us, ended_us);
}

double sg_timing_round_s(const sg_timing *timing)
{
    double round_s = 0;
    for (size_t part = 0; timing->parts[0].weight > 0 && part < SG_N_TIME_PARTS; part++)
        round_s += timing->parts[part].sum / timing->parts[part].weight;
    return round_s;
}

json_t *sg_round_mean_to_json(const sg_round_mean *mean)
{
    return mean->weight > 0 ? json_real(mean->sum / mean->weight) : json_null();
}

json_t *sg_round_parts_to_json(const sg_round_mean parts[SG_N_TIME_PARTS])
{
    json_t *round = parts[0].weight > 0 ? json_object() : json_null();
    for (size_t part = 0; json_is_object(round) && part < SG_N_TIME_PARTS; part++)
        json_object_set_new(round, part_names[part], sg_round_mean_to_json(&parts[part]));
    return round;
}

json_t *sg_total_times_to_json(const double total_s[SG_N_TIME_PARTS])
{
    json_t *total = json_object();
    for (size_t part = 0; part < SG_N_TIME_PARTS; part++)
        json_object_set_new(total, part_names[part], json_real(total_s[part]));
    return total;
}
