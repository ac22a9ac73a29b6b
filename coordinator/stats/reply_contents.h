/* An entry as a reply shows it: a header and the contents. The rows of a large sum take long to sort, so they
 * are written on another thread. A report is shared by the history and the replies that wait for it. */
#ifndef SG_COORDINATOR_STATS_REPLY_CONTENTS_H
#define SG_COORDINATOR_STATS_REPLY_CONTENTS_H

#include "common/stats/sum.h"
#include "coordinator/core/service.h"

typedef struct sg_report {
    size_t n_refs;
    sg_blob *bytes; /* NULL until it is written. */
    sg_buf draft;   /* The header, which ends at data_start. */
    size_t data_start, estimated_bytes;
    const sg_sum_type *type;
    void *sum; /* Its own, until it is written. */
    /* While it is being written: the list of such reports, which has a reference to each. Else NULL. */
    struct sg_report **running, *prev, *next;
} sg_report;

/* Takes the header. The report is written at once, unless the sum is large and `may_defer` is set: the caller
 * must then give it that sum, or a snapshot of it. */
SG_NODISCARD sg_status sg_report_new(sg_buf *header, const sg_sum_type *type, const void *sum, bool may_defer,
                                     sg_report **out, sg_error *err);
void sg_report_unref(sg_report *report); /* Accepts NULL. */
size_t sg_report_size(const sg_report *report);

SG_NODISCARD sg_status sg_reply_check_size(size_t size, sg_error *err);

/* The reports of one reply. Starts as {0}. */
typedef struct {
    sg_report **items;
    size_t count, capacity, n_bytes;
} sg_reports;

/* Adds a reference. SG_ELIMIT if the reply would be too large. */
SG_NODISCARD sg_status sg_reports_add(sg_reports *reports, sg_report *report, sg_error *err);
/* Starts to write those that are not written, including any whose last try ran out of memory. */
void sg_reports_start(const sg_reports *reports, const sg_service_host *host, sg_report **running);
/* For a list of reports whose computations will never end. */
void sg_reports_abandon(sg_report **running);
bool sg_reports_are_pending(const sg_reports *reports);
/* Once none is pending. */
SG_NODISCARD sg_status sg_reports_join(const sg_reports *reports, sg_blob **out, sg_error *err);
void sg_reports_release(sg_reports *reports);

#endif
