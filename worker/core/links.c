/* Reads the coordinator's list of reducers, and keeps the links that it leaves as they were. */
#include "worker/core/links.h"

#include "common/base/protobuf.h"

sg_status sg_links_take_list(sg_reducer_links *links, const sg_message *message, uint64_t own_id,
                             uint64_t *redial, sg_error *err)
{
    sg_Reducers list;
    SG_TRY(sg_message_get_body(message, sg_Reducers_fields, &list, err));
    if (list.version <= links->version)
        return SG_OK;
    sg_cursor in = sg_cursor_of(sg_blob_bytes(message->bulk));
    links->version = list.version;
    links->listed = list.slots;
    for (size_t slot = 0; slot < SG_MAX_REDUCERS; slot++) {
        sg_Reducer listed = {0}, *known = &links->reducers[slot];
        uint64_t bit = 1ULL << slot;
        if (list.slots & bit)
            sg_cursor_proto(&in, sg_Reducer_fields, &listed);
        if (listed.id == own_id)
            listed.address[0] = '\0';
        if (listed.id != known->id || listed.version != known->version) {
            links->linked = listed.id == own_id ? links->linked | bit : links->linked & ~bit;
            *redial |= bit;
        }
        *known = listed;
    }
    return sg_cursor_finish(&in, "list of reducers", err);
}
