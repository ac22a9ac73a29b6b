/* An embedding's rows outlive its generations, so it has one log for all of them, under the generation 0.
 *
 * The log has the adds and flushes as they came, and a start repeats them. A flush therefore writes a few
 * bytes, however many rows it changes or leaves alone. Once the log is three times the size of the rows, a
 * checkpoint begins: each add brings about its own size of rows along, as they are at that moment. A row
 * depends on no other, so it does not matter what a replay has made of it before it meets that copy. When the
 * last row is copied, the log is cut at the start of the generation in which the checkpoint began.
 *
 * Besides adds and flushes, it has items with these flags:
 *
 *     SG_ITEM_IS_CONTENTS    a generation's stamp, shards and gradients; the first item of a part
 *     SG_ITEM_IS_HISTORY     the kept flushes, each as its id in 8 bytes and its summary
 *     SG_ITEM_IS_REWRITE     sg_saved_rows; with SG_ITEM_IS_CONTENTS, they are the only rows */
#ifndef SG_COORDINATOR_STATS_EMBEDDING_LOG_H
#define SG_COORDINATOR_STATS_EMBEDDING_LOG_H

#include "coordinator/stats/journal.h"

/* The journal's calls, for an entry that has an embedding, and a journal that is on. */
void sg_embedding_log_replaced(sg_stats_journal *journal, sg_entry *entry);
/* After so many bytes have been logged: starts or goes on with a checkpoint, if one is due. */
void sg_embedding_log_checkpoint(sg_stats_journal *journal, sg_entry *entry, size_t n_bytes);
void sg_embedding_log_flushing(sg_stats_journal *journal, sg_entry *entry, const sg_item *flush);
/* After `replaced`, for a put, even if the journal is off: `rows` are sg_saved_rows, and lie in `owner`. */
void sg_embedding_log_put(sg_stats_journal *journal, sg_entry *entry, sg_bytes rows, sg_blob *owner);

/* Replays the whole items among the parts that have been gathered. */
SG_NODISCARD sg_status sg_embedding_log_replay(sg_stats_journal *journal, bool is_last, sg_error *err);

#endif
