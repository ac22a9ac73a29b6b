/* An entry as a reply shows it: a header and the contents. Large sums take long to copy, sort and join, so
 * they are copied a little at a time, and the rest is done on another thread. A report is shared by the
 * history and the replies that wait for it. */
#ifndef SG_COORDINATOR_STATS_REPLY_CONTENTS_H
#define SG_COORDINATOR_STATS_REPLY_CONTENTS_H

#include "common/stats/sum.h"
#include "coordinator/stats/off_loop.h"

typedef struct {
    size_t n_refs;
    sg_blob *bytes; /* NULL until it is written. */
    sg_buf draft;   /* The header, which ends at data_start. */
    size_t data_start, estimated_bytes;
    const sg_sum_type *type;
    void *sum;       /* Its own, until it is written. */
    bool is_filling; /* That is a snapshot, and not full yet. */
    bool is_running; /* It is being written. */
} sg_report;

/* Takes the header. The report is written at once, unless `defers` is set: the caller must then give it that
 * sum, or a snapshot of it. */
SG_NODISCARD sg_status sg_report_new(sg_buf *header, const sg_sum_type *type, const void *sum, bool defers,
                                     sg_report **out, sg_error *err);
void sg_report_unref(sg_report *report); /* Accepts NULL. */
/* The same, but the last reference goes to the trash. */
void sg_report_discard(sg_report *report, sg_trash *trash);
size_t sg_report_size(const sg_report *report);

SG_NODISCARD sg_status sg_reply_check_size(size_t size, sg_error *err);

/* The reports of one reply. Starts as {0}. */
typedef struct {
    struct sg_reply *reply; /* NULL while there are none. */
} sg_reports;

/* Adds a reference. SG_ELIMIT if the reply would be too large. */
SG_NODISCARD sg_status sg_reports_add(sg_reports *reports, sg_report *report, sg_error *err);
/* The same for some of the report's rows. The filter's ids lie in `owner`, the same for the whole reply. */
SG_NODISCARD sg_status sg_reports_add_rows(sg_reports *reports, sg_report *report,
                                           const sg_key_filter *filter, sg_blob *owner, sg_error *err);

typedef enum {
    SG_REPORTS_FILLING, /* Call again soon. */
    SG_REPORTS_WAITING, /* For a computation. */
    SG_REPORTS_READY
} sg_reports_state;

/* Goes on making the reply. `running` lists those that are being computed. */
sg_reports_state sg_reports_advance(sg_reports *reports, const sg_service_host *host,
                                    struct sg_reply **running);
/* For such a list, whose computations will never end. */
void sg_reports_abandon(struct sg_reply **running);
/* Once they are ready. */
SG_NODISCARD sg_status sg_reports_take(sg_reports *reports, sg_blob **out, sg_error *err);
void sg_reports_release(sg_reports *reports);

#endif
