/* Runs an agent for each request, several at a time, and reads their answers. */
#include "launch/ssh/call_agents.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/process.h"
#include "common/base/system.h"

enum {
    MAX_CONNECT_S = 10,
    GRACE_MS = 5000, /* Over the timeout, so that ssh or the agent can say what is wrong first. */
    TURN_MS = 100,
    MAX_LINE_BYTES = 64 << 20,
    SSH_FAILED = 255,
};

typedef struct {
    const char *host; /* NULL while the slot is free. */
    pid_t pid;
    int answers, errors; /* The child's stdout, a pipe; and its stderr, a file in memory. */
    sg_buf unread;
    uint64_t heard_ms;
    bool has_ended; /* The agent has said {done} or {error}. */
} call;

static void report_failure(const sg_agent_caller *caller, const char *host, const sg_error *failure)
{
    json_auto_t *answer = json_pack("{so}", "error", sg_json_printable(sg_bytes_of_text(failure->message)));
    caller->on_answer(caller->context, host, answer);
}

/* The only text that the host's shell sees. This quoting is the same in sh, csh and fish. */
static void put_command(sg_buf *out, const char *executable)
{
    bool is_in_home = strncmp(executable, "~/", 2) == 0;
    sg_buf_printf(out, "%s'", is_in_home ? "~/" : "");
    for (const char *at = is_in_home ? executable + 2 : executable; *at; at++)
        sg_buf_printf(out, *at == '\'' ? "'\\%c'" : "%c", *at);
    sg_buf_printf(out, "' cluster agent");
}

static sg_status spawn_agent(const sg_agent_caller *caller, call *self, const int fds[3], sg_error *err)
{
    sg_process_options options = {.argv = (const char *[]){caller->executable, "cluster", "agent", NULL},
                                  .fds = fds};
    if (strcmp(self->host, SG_THIS_HOST) == 0)
        return sg_process_start(&options, &self->pid, err);
    char timeout[32];
    snprintf(timeout, sizeof timeout, "-oConnectTimeout=%.0f",
             ceil(SG_MIN(caller->timeout_s, MAX_CONNECT_S)));
    SG_SCOPED(sg_buf) command = {0};
    put_command(&command, caller->remote_executable);
    /* BatchMode fails where ssh would ask for a password, or whether to trust a host. */
    const char *argv[12] = {"ssh", "-Tax", "-oBatchMode=yes", "-oClearAllForwardings=yes", timeout};
    size_t n_words = 5;
    if (caller->ssh_config) {
        argv[n_words++] = "-F";
        argv[n_words++] = caller->ssh_config;
    }
    argv[n_words++] = self->host;
    argv[n_words] = (char *)command.data;
    options.argv = argv;
    return command.failed ? sg_fail_memory(err) : sg_process_start(&options, &self->pid, err);
}

static void release(call *self)
{
    close(self->answers);
    close(self->errors);
    sg_buf_release(&self->unread);
    *self = (call){0};
}

/* The request waits in a file in memory, so the key touches no disk and no write can block. */
static void start(const sg_agent_caller *caller, call *self, json_t *request)
{
    int input = memfd_create("request", MFD_CLOEXEC), answers[2] = {-1, -1};
    *self = (call){.host = sg_json_text(request, "host"), .heard_ms = sg_now_ms()};
    self->errors = memfd_create("complaints", MFD_CLOEXEC);
    sg_error failure;
    sg_status rc = input < 0 || self->errors < 0 || pipe2(answers, O_CLOEXEC) ||
                           json_dumpfd(request, input, JSON_COMPACT) || lseek(input, 0, SEEK_SET)
                       ? sg_fail_errno(&failure, "cannot prepare the request")
                       : spawn_agent(caller, self, (int[]){input, answers[1], self->errors}, &failure);
    self->answers = answers[0];
    close(input);
    close(answers[1]);
    if (rc == SG_OK)
        return;
    report_failure(caller, self->host, &failure);
    release(self);
}

/* Lines that are not ours, such as a login script's, are passed over. */
static void parse_answers(const sg_agent_caller *caller, call *self)
{
    char *line = (char *)self->unread.data, *end = line + self->unread.size;
    for (char *line_end; (line_end = memchr(line, '\n', (size_t)(end - line))); line = line_end + 1) {
        json_auto_t *answer = json_loadb(line, (size_t)(line_end - line), 0, NULL);
        bool is_done = json_object_get(answer, "done");
        self->has_ended |= is_done || json_object_get(answer, "error");
        if (json_is_object(answer) && !is_done)
            caller->on_answer(caller->context, self->host, answer);
    }
    self->unread.size = (size_t)(end - line);
    memmove(self->unread.data, line, self->unread.size);
}

/* False when no more will come. */
static bool receive(const sg_agent_caller *caller, call *self)
{
    char block[1 << 16];
    ssize_t size = read(self->answers, block, sizeof block);
    if (size <= 0)
        return size < 0 && errno == EINTR;
    sg_buf_put(&self->unread, block, (size_t)size);
    if (self->unread.failed || self->unread.size > MAX_LINE_BYTES)
        return false;
    if (memchr(block, '\n', (size_t)size))
        parse_answers(caller, self);
    self->heard_ms = sg_now_ms();
    return !self->has_ended;
}

/* The end of the child's stderr, as one line. */
static void read_errors(const call *self, char *out, size_t capacity)
{
    off_t size = lseek(self->errors, 0, SEEK_END);
    ssize_t got = pread(self->errors, out, capacity - 1, SG_MAX(size - (off_t)capacity + 1, 0));
    size_t length = 0;
    for (ssize_t i = 0; i < got; i++)
        if (out[i] != '\r' && (out[i] != '\n' || i + 1 < got))
            out[length++] = out[i] == '\n' ? ' ' : out[i];
    out[length] = '\0';
}

static void explain_end(const sg_agent_caller *caller, const call *self, int wait_status, bool is_silent)
{
    char errors[256];
    read_errors(self, errors, sizeof errors);
    int code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
    sg_error failure;
    if (is_silent)
        sg_error_set(&failure, SG_ETIMEOUT, "no answer within %g s", caller->timeout_s);
    else if (code == SSH_FAILED)
        sg_error_set(&failure, SG_EIO, "cannot reach it; 'ssh %s true' must work without a question: %s",
                     self->host, errors);
    else if (code == SG_EXIT_CANNOT_RUN)
        sg_error_set(&failure, SG_EIO, "install statgrove there, or give its path with --executable: %s",
                     errors);
    else
        sg_error_set(&failure, SG_EIO, "the command ended early: %s", errors);
    report_failure(caller, self->host, &failure);
}

/* A child that has closed its stdout is about to exit, and its code tells why. */
static void finish(const sg_agent_caller *caller, call *self, bool is_silent)
{
    int wait_status = 0;
    uint64_t deadline_ms = sg_now_ms() + (is_silent ? 0 : GRACE_MS);
    while (waitpid(self->pid, &wait_status, WNOHANG) == 0) {
        if (sg_now_ms() >= deadline_ms)
            kill(self->pid, SIGKILL);
        poll(NULL, 0, 1);
    }
    if (!self->has_ended)
        explain_end(caller, self, wait_status, is_silent);
    release(self);
}

/* False if no call is under way. */
static bool take_turn(const sg_agent_caller *caller, call *calls, struct pollfd *fds, size_t n_slots)
{
    bool is_busy = false;
    for (size_t i = 0; i < n_slots; i++) {
        fds[i] = (struct pollfd){calls[i].host ? calls[i].answers : -1, POLLIN};
        is_busy |= calls[i].host != NULL;
    }
    if (!is_busy || poll(fds, n_slots, TURN_MS) < 0)
        return is_busy;
    uint64_t now_ms = sg_now_ms(), patience_ms = (uint64_t)(1000 * caller->timeout_s) + GRACE_MS;
    for (size_t i = 0; i < n_slots; i++) {
        if (calls[i].host &&
            (fds[i].revents ? !receive(caller, &calls[i]) : now_ms > calls[i].heard_ms + patience_ms))
            finish(caller, &calls[i], !fds[i].revents);
    }
    return true;
}

sg_status sg_call_agents(const sg_agent_caller *caller, json_t *requests, sg_error *err)
{
    size_t n_requests = json_array_size(requests), n_slots = SG_MIN(caller->n_at_once, n_requests);
    SG_SCOPED(sg_pool) pool = {0};
    call *calls;
    struct pollfd *fds;
    SG_POOL_NEW(&pool, calls, n_slots);
    SG_POOL_NEW(&pool, fds, n_slots);
    SG_TRY(sg_memory_status(!pool.failed, err));
    size_t n_started = 0;
    while (take_turn(caller, calls, fds, n_slots) || n_started < n_requests)
        for (size_t i = 0; i < n_slots && n_started < n_requests; i++)
            if (!calls[i].host)
                start(caller, &calls[i], json_array_get(requests, n_started++));
    return SG_OK;
}
