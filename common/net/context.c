/* Keeps the process's ZeroMQ context, and the thread that checks clients' keys. */
#include "common/net/context.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <zmq.h>

#include "common/base/memory.h"
#include "common/base/system.h"
#include "common/base/thread.h"
#include "common/net/descriptors.h"
#include "common/net/keys.h"

enum { MAX_SOCKETS = 16384, MOST_IO_THREADS = 8, PUBLIC_KEY_SIZE = 32 };
/* The frames of a request, from ZeroMQ's RFC 27. */
enum { ZAP_VERSION, ZAP_REQUEST_ID, ZAP_DOMAIN, ZAP_ADDRESS, ZAP_IDENTITY, ZAP_MECHANISM, ZAP_KEY, ZAP_END };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shared {
    void *context;
    size_t n_users;
    bool guarded;
    pthread_t guard;
} shared;

/* The parent's context has no threads in a child, which makes its own. */
static void forget_context(void)
{
    shared = (struct shared){0};
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_context);
}

/* They encrypt and decrypt, each for its own connections. */
static int count_io_threads(void)
{
    return SG_MIN(SG_MAX(sg_processor_count() / 2, 1), MOST_IO_THREADS);
}

sg_status sg_context_acquire(void **context, sg_error *err)
{
    enum { THREAD_DESCRIPTORS = 2 };
    SG_TRY(
        sg_descriptors_check(SG_TRANSPORT_DESCRIPTORS + THREAD_DESCRIPTORS * (count_io_threads() - 1), err));
    pthread_mutex_lock(&lock);
    if (!shared.context && (shared.context = zmq_ctx_new())) {
        zmq_ctx_set(shared.context, ZMQ_MAX_SOCKETS, MAX_SOCKETS);
        zmq_ctx_set(shared.context, ZMQ_IO_THREADS, count_io_threads());
    }
    *context = shared.context;
    shared.n_users += *context != NULL;
    pthread_mutex_unlock(&lock);
    return *context ? SG_OK : sg_fail_errno(err, "cannot start ZeroMQ");
}

void sg_context_release(void *context)
{
    pthread_mutex_lock(&lock);
    if (context && context == shared.context && --shared.n_users == 0) {
        while (zmq_ctx_term(context) && errno == EINTR)
            continue;
        if (shared.guarded)
            pthread_join(shared.guard, NULL);
        shared = (struct shared){0};
    }
    pthread_mutex_unlock(&lock);
}

/* False once the context ends. */
static bool answer_request(void *socket)
{
    char frames[ZAP_END + 1][64] = {{0}}, key[SG_KEY_TEXT_SIZE];
    int sizes[ZAP_END + 1] = {0}, more = 1;
    for (int i = 0; more; i = SG_MIN(i + 1, ZAP_END)) {
        while ((sizes[i] = zmq_recv(socket, frames[i], sizeof frames[i] - 1, 0)) < 0)
            if (errno != EINTR)
                return false;
        if (zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more}))
            return false;
    }
    zmq_z85_encode(key, (const uint8_t *)frames[ZAP_KEY], PUBLIC_KEY_SIZE);
    bool admitted = strcmp(frames[ZAP_MECHANISM], "CURVE") == 0 && sizes[ZAP_KEY] == PUBLIC_KEY_SIZE &&
                    strcmp(key, frames[ZAP_DOMAIN]) == 0;
    const char *reply[] = {"1.0", frames[ZAP_REQUEST_ID], admitted ? "200" : "400", "", "", ""};
    for (size_t i = 0; i < SG_COUNT(reply); i++)
        zmq_send(socket, reply[i], strlen(reply[i]), i + 1 < SG_COUNT(reply) ? ZMQ_SNDMORE : 0);
    return true;
}

static void *guard(void *socket)
{
    while (answer_request(socket))
        continue;
    zmq_close(socket);
    return NULL;
}

static sg_status start_guard(sg_error *err)
{
    void *socket = zmq_socket(shared.context, ZMQ_REP);
    sg_status rc = !socket || zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int)) ||
                           zmq_bind(socket, "inproc://zeromq.zap.01")
                       ? sg_fail_errno(err, "cannot start the check of cluster keys")
                       : sg_thread_start(&shared.guard, guard, socket, err);
    shared.guarded = rc == SG_OK;
    if (socket && rc != SG_OK)
        zmq_close(socket);
    return rc;
}

sg_status sg_context_guard(sg_error *err)
{
    pthread_mutex_lock(&lock);
    sg_status rc = shared.guarded ? SG_OK : start_guard(err);
    pthread_mutex_unlock(&lock);
    return rc;
}
