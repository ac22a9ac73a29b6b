/* The stored form of a position in a store's history, and how a peer follows the latest. */
#include "common/cluster/position.h"

#include <string.h>

#include "cluster.pb.h"
#include "common/base/memory.h"
#include "common/base/protobuf.h"
#include "store_manifest.pb.h"

enum { FORMAT = 2 }; /* Format 1 was the struct's own bytes. */

void sg_position_write(const sg_position *position, sg_buf *out)
{
    sg_buf_uint(out, FORMAT);
    sg_buf_proto(out, sg_StoredPosition_fields,
                 &(sg_StoredPosition){position->cluster, position->restored_ms, position->term,
                                      position->commit, position->committed_ms});
}

sg_status sg_position_read(sg_bytes bytes, sg_position *out, sg_error *err)
{
    sg_cursor in = sg_cursor_of(bytes);
    uint64_t format = sg_cursor_uint(&in);
    if (format != 1 && format != FORMAT)
        return sg_fail(err, SG_EVERSION, "the store's history has a format that this version does not know");
    sg_StoredPosition at = {0};
    if (format == FORMAT)
        sg_cursor_proto(&in, sg_StoredPosition_fields, &at);
    *out = (sg_position){at.cluster, at.restored_ms, at.term, at.commit, at.committed_ms};
    if (format == 1)
        sg_cursor_get(&in, out, sizeof *out);
    return sg_cursor_finish(&in, "record of the store's history", err);
}

static bool is_later(const sg_position *a, const sg_position *b)
{
    return a->restored_ms != b->restored_ms ? a->restored_ms > b->restored_ms : a->commit > b->commit;
}

/* Returns false, and changes nothing, if a later restore of that cluster's store has been seen. */
static bool follow(sg_seen *seen, const sg_position *position)
{
    size_t at = 0;
    while (at + 1 < SG_COUNT(seen->latest) && seen->latest[at].cluster != position->cluster)
        at++;
    sg_position known = seen->latest[at];
    bool is_known = known.cluster == position->cluster, is_present = is_known && !at;
    if (is_present && position->restored_ms < known.restored_ms)
        return false;
    /* On a return to a cluster, its coordinator has yet to judge what was seen of it before. */
    if (!is_known || (is_present && is_later(position, &known)))
        known = *position;
    memmove(seen->latest + 1, seen->latest, at * sizeof *seen->latest);
    seen->latest[0] = known;
    return true;
}

void sg_seen_disown(sg_seen *seen, const sg_message *refusal)
{
    sg_position *known = &seen->latest[0];
    if (known->term == refusal->position.term)
        *known = (sg_position){known->cluster, known->restored_ms};
}

sg_status sg_seen_note(sg_seen *seen, const sg_message *message, sg_error *err)
{
    bool is_refusal = message->type == sg_ClusterType_MSG_REFUSED;
    bool is_followed = message->position.cluster && (!is_refusal || message->status == SG_ELOST);
    if (is_followed && !follow(seen, &message->position))
        return sg_fail(err, SG_ESUPERSEDED,
                       "the coordinator is superseded: its store was restored elsewhere");
    return is_refusal ? sg_message_get_error(message, err) : SG_OK;
}
