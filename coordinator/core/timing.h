/* What the status knows of where a round's time goes. timing.c says how it is measured. */
#ifndef SG_CORE_TIMING_H
#define SG_CORE_TIMING_H

#include <jansson.h>
#include <stdint.h>

typedef enum { SG_TIME_COMPUTE, SG_TIME_WIRE, SG_TIME_MERGE, SG_TIME_WAITING, SG_N_TIME_PARTS } sg_time_part;

/* Seconds in the round under way, and a mean over recent rounds. */
typedef struct {
    double current, sum, weight;
} sg_round_mean;

typedef struct {
    uint64_t compute_us, arrived_us, merged_us; /* Of its latest answer. */
    sg_round_mean compute, response;
} sg_worker_timing;

typedef struct {
    struct sg_worker_state *answered; /* Whose partial the core's latest step merged, if any. */
    uint64_t answered_compute_us;
    bool have_all_answered; /* Or it merged the last result of the reducers. */
    bool has_ended_step;

    /* All time up to counted_us is in the parts, and this is how things stood then. */
    uint64_t counted_us, n_rounds_done;
    int64_t stamp;

    uint64_t n_rounds_placed; /* Those timed under this placement. */
    sg_round_mean parts[SG_N_TIME_PARTS];
} sg_timing;

double sg_timing_round_s(const sg_timing *timing);                          /* 0 before the first round. */
json_t *sg_round_mean_to_json(const sg_round_mean *mean);                   /* null before its first round. */
json_t *sg_round_parts_to_json(const sg_round_mean parts[SG_N_TIME_PARTS]); /* Likewise. */
json_t *sg_total_times_to_json(const double total_s[SG_N_TIME_PARTS]);

#endif
