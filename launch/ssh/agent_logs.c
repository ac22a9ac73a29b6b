/* The agent's "logs" action: sends the last lines of its processes' logs, and perhaps those that follow. */
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "launch/ssh/agent.h"

enum { FOLLOW_POLL_MS = 200, BLOCK_SIZE = 1 << 16 };

/* Where the last lines of the log's first `size` bytes start. */
static off_t find_tail(FILE *log, off_t size, int64_t n_lines)
{
    char block[BLOCK_SIZE];
    for (off_t end = size; end > 0; end -= BLOCK_SIZE) {
        off_t start = SG_MAX(end - BLOCK_SIZE, 0);
        size_t length = fseeko(log, start, SEEK_SET) == 0 ? fread(block, 1, (size_t)(end - start), log) : 0;
        while (length--)
            if (block[length] == '\n' && n_lines-- == 0)
                return start + (off_t)length + 1;
    }
    return 0;
}

/* Returns where the last whole line ends. */
static off_t send_lines(sg_agent *agent, const sg_daemon *daemon, FILE *log, off_t offset)
{
    char *line = NULL;
    size_t capacity = 0;
    fseeko(log, offset, SEEK_SET);
    for (ssize_t size; (size = getline(&line, &capacity, log)) > 0 && line[size - 1] == '\n';
         offset += size) {
        json_t *text = sg_json_printable((sg_bytes){(uint8_t *)line, (size_t)size - 1});
        sg_agent_answer(agent, json_pack("{ss so}", "process", daemon->name, "line", text));
    }
    free(line);
    return offset;
}

/* `offsets` has, for each process, how far its log has been sent. */
static sg_status send_new_lines(sg_agent *agent, sg_daemon *daemon, void *offsets, sg_error *err)
{
    const char *wanted = sg_json_text(agent->request, "process");
    if (*wanted && strcmp(wanted, daemon->name) != 0)
        return SG_OK;
    FILE *log = fopen(daemon->log, "re");
    if (!log)
        return sg_fail_errno(err, "cannot read %s", daemon->log);
    fseeko(log, 0, SEEK_END);
    off_t size = ftello(log), offset = sg_json_int(offsets, daemon->name);
    if (!json_object_get(offsets, daemon->name) || offset > size)
        offset = find_tail(log, size, sg_json_int(agent->request, "lines"));
    offset = send_lines(agent, daemon, log, offset);
    fclose(log);
    return json_object_set_new(offsets, daemon->name, json_integer(offset)) ? sg_fail_memory(err) : SG_OK;
}

sg_status sg_agent_logs(sg_agent *agent, sg_error *err)
{
    json_auto_t *offsets = json_object();
    bool follows = json_is_true(json_object_get(agent->request, "follow"));
    sg_status rc;
    /* A heartbeat that cannot be written shows that the reader has gone. */
    while ((rc = sg_agent_visit(agent, "log", send_new_lines, offsets, err)) == SG_OK && follows &&
           !ferror(stdout))
        sg_agent_pause(agent, FOLLOW_POLL_MS);
    const char *wanted = sg_json_text(agent->request, "process");
    if (rc == SG_OK && *wanted && !json_object_size(offsets))
        rc = sg_fail(err, SG_ENOTFOUND, "there is no log of '%s'; 'status' names the processes", wanted);
    return rc;
}
