/* Times the transport between two processes on this machine, and the store in the current folder.
 *   cmake --build build --target bench_transport && build/bench_transport */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/net/transport.h"
#include "coordinator/store/store.h"

enum { SILENT = SG_TYPE_FIRST_STATS, ANSWERED };

static sg_error failure;

static void must(sg_status status)
{
    if (status == SG_OK)
        return;
    fprintf(stderr, "%s\n", failure.message);
    exit(1);
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static sg_blob *filled(size_t size)
{
    sg_buf bytes = {0};
    sg_blob *blob;
    if (sg_buf_extend(&bytes, size))
        memset(bytes.data, 1, size);
    must(sg_blob_adopt(&bytes, &blob, &failure));
    return blob;
}

static _Noreturn void serve(const sg_net_settings *settings)
{
    sg_transport *server;
    must(sg_transport_listen(settings, &server, &failure));
    for (;;) {
        sg_net_event event;
        must(sg_transport_receive(server, &event, &failure));
        sg_message_release(&event.message);
        if (event.kind == SG_NET_MESSAGE && event.message.type == ANSWERED)
            must(sg_transport_send(server, event.peer, &event.message, &failure));
        if (event.kind == SG_NET_NOTHING)
            must(sg_transport_wait(server, NULL, 0, -1, &failure));
    }
}

/* Messages a second, when the last of each `window` waits for an answer. */
static double rate(sg_transport *client, size_t size, int window)
{
    sg_message message = {.bulk = filled(size)}, reply;
    double start = seconds();
    while (seconds() < start + 0.7) {
        message.type = SILENT;
        for (int i = 1; i < window; i++)
            must(sg_transport_send(client, SG_SERVER_PEER, &message, &failure));
        message.type = ANSWERED;
        message.sequence += (uint64_t)window;
        must(sg_transport_call(client, &message, &reply, &failure));
    }
    sg_message_release(&message);
    return (double)message.sequence / (seconds() - start);
}

static void time_transport(const char *name, sg_net_settings settings)
{
    pid_t server = fork();
    if (server < 0)
        must(sg_fail_errno(&failure, "cannot fork"));
    if (server == 0)
        serve(&settings);
    sg_transport *client;
    sg_message reply;
    settings.timeout_s = 10;
    must(sg_transport_dial(&settings, &client, &failure));
    must(sg_transport_call(client, &(sg_message){.type = ANSWERED}, &reply, &failure));
    printf("%-14s %6.0f round trips/s", name, rate(client, 100, 1));
    printf(" %7.0f messages/s of 1,200 B", rate(client, 1200, 1000));
    printf(" %5.0f MB/s in 40 MB\n", 40 * rate(client, 40000000, 1));
    fflush(stdout);
    sg_transport_close(client);
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
}

static double commit_ms(sg_store *store, uint64_t n_records, int n_commits)
{
    static uint64_t ticket;
    sg_blob *value = filled(1000);
    double start = seconds();
    for (int i = 0; i < n_commits; i++) {
        sg_changes changes = {0};
        for (uint64_t key = 0; key < n_records; key++)
            sg_changes_put_blob(&changes, (sg_bytes){(const uint8_t *)&key, sizeof key}, value);
        must(sg_store_submit(store, &changes, ++ticket, &failure));
        must(sg_store_sync(store, &failure));
    }
    sg_blob_unref(value);
    return (seconds() - start) * 1000 / n_commits;
}

static void time_store(const char *folder)
{
    sg_store *store;
    double start = seconds();
    must(sg_store_open(folder, &store, &failure));
    printf("store: created in %.1f ms\n", (seconds() - start) * 1000);
    for (uint64_t n_records = 30; n_records <= 300000; n_records *= 100) {
        commit_ms(store, n_records, 1);
        sg_store_close(store);
        start = seconds();
        must(sg_store_open(folder, &store, &failure));
        printf("%6d records of 1 kB: opened in %5.1f ms,", (int)n_records, (seconds() - start) * 1000);
        printf(" one more committed in %.2f ms\n", commit_ms(store, 1, 50));
    }
    must(sg_store_destroy(store, &failure));
}

int main(void)
{
    char folder[] = "bench-XXXXXX", ipc[PATH_MAX], key[PATH_MAX], tcp[] = "127.0.0.1:7448";
    if (!mkdtemp(folder))
        must(sg_fail_errno(&failure, "cannot make a folder"));
    must(sg_path_format(ipc, &failure, "ipc://%s/socket", folder));
    must(sg_path_format(key, &failure, "%s/key", folder));
    sg_log_set_level(SG_LOG_ERROR);
    time_transport("ipc", (sg_net_settings){ipc});
    time_transport("TCP, insecure", (sg_net_settings){tcp, .insecure = true});
    time_transport("TCP, CURVE", (sg_net_settings){tcp, .key_file = key});
    time_store(folder);
    must(sg_folder_remove(folder, &failure));
    return 0;
}
