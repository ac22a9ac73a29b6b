/* Keeps inputs of compressed files open where they stopped, and lends them out in turn. */
#include "data/io/compressed_input_pool.h"

#include <pthread.h>

#include "common/base/memory.h"

/* A coordinator that ships one file to many workers needs an input for each. */
enum { MAX_IDLE = 64, MAX_IDLE_BYTES = 32 << 20, STEP_BYTES = 256 << 10 };

typedef struct {
    sg_source *source;
    sg_input *input;
    uint64_t file, at;
} unpacker;

/* On the stack of a thread that waits or unpacks. */
typedef struct request {
    const sg_range *range;
    bool has_turn;
    struct request *next;
} request;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    request *requests;
    unpacker idle[MAX_IDLE]; /* The longest idle first. */
    size_t n_idle, n_holders;
} all = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void close_unpacker(unpacker closed)
{
    sg_input_close(closed.input);
    sg_source_release(closed.source);
}

static unpacker take_idle(size_t index)
{
    unpacker taken = all.idle[index];
    memmove(all.idle + index, all.idle + index + 1, (--all.n_idle - index) * sizeof taken);
    return taken;
}

static bool must_wait(const sg_range *range)
{
    for (const request *other = all.requests; other; other = other->next)
        if (other->range->packed_file == range->packed_file &&
            (other->has_turn || other->range->begin < range->begin))
            return true;
    return false;
}

static bool same_path(const sg_source *a, const sg_source *b)
{
    return a == b || (a->path && b->path && strcmp(a->path, b->path) == 0);
}

/* Gives the input that stopped nearest before the range, or none. */
static unpacker begin_turn(request *own, const sg_source *source)
{
    const sg_range *range = own->range;
    pthread_mutex_lock(&all.lock);
    own->next = all.requests;
    all.requests = own;
    while (must_wait(range))
        pthread_cond_wait(&all.turn_ended, &all.lock);
    own->has_turn = true;
    const unpacker *nearest = NULL;
    for (const unpacker *idle = all.idle; idle < all.idle + all.n_idle; idle++)
        if (idle->file == range->packed_file && same_path(idle->source, source) && idle->at <= range->begin &&
            (!nearest || idle->at > nearest->at))
            nearest = idle;
    unpacker taken =
        nearest ? take_idle((size_t)(nearest - all.idle)) : (unpacker){.file = range->packed_file};
    pthread_mutex_unlock(&all.lock);
    return taken;
}

static size_t idle_bytes(void)
{
    size_t n_bytes = 0;
    for (size_t i = 0; i < all.n_idle; i++)
        n_bytes += sg_input_memory_bytes(all.idle[i].input);
    return n_bytes;
}

static void end_turn(const request *own, unpacker used, bool keep)
{
    pthread_mutex_lock(&all.lock);
    request **link = &all.requests;
    while (*link != own)
        link = &(*link)->next;
    *link = own->next;
    /* Two stay whatever they take: one falls behind when a thread comes late for its turn. */
    while (all.n_idle == MAX_IDLE || (all.n_idle > 1 && idle_bytes() > MAX_IDLE_BYTES))
        close_unpacker(take_idle(0));
    if (keep && all.n_holders)
        all.idle[all.n_idle++] = used;
    else
        close_unpacker(used);
    pthread_cond_broadcast(&all.turn_ended);
    pthread_mutex_unlock(&all.lock);
}

static sg_status unpack(unpacker *self, const sg_source *source, const sg_range *range, sg_buf *out,
                        sg_error *err)
{
    if (!self->input) {
        self->source = (sg_source *)source;
        atomic_fetch_add(&self->source->n_users, 1);
        SG_TRY(sg_input_open(source, SG_WHOLE_FILE, true, &self->input, err));
    }
    for (size_t size = 1; size && self->at < range->end; self->at += size) {
        bool skips = self->at < range->begin;
        size_t before = out->size;
        SG_TRY(sg_input_read(self->input, SG_MIN((skips ? range->begin : range->end) - self->at, STEP_BYTES),
                             out, err));
        size = out->size - before;
        out->size -= skips ? size : 0;
    }
    return SG_OK;
}

sg_status sg_unpack_range(const sg_source *source, const sg_range *range, sg_buf *out, sg_error *err)
{
    request own = {range};
    unpacker taken = begin_turn(&own, source);
    sg_status rc = unpack(&taken, source, range, out, err);
    end_turn(&own, taken, rc == SG_OK);
    return rc;
}

void sg_unpackers_hold(void)
{
    pthread_mutex_lock(&all.lock);
    all.n_holders++;
    pthread_mutex_unlock(&all.lock);
}

void sg_unpackers_let_go(void)
{
    pthread_mutex_lock(&all.lock);
    for (all.n_holders--; !all.n_holders && all.n_idle;)
        close_unpacker(take_idle(0));
    pthread_mutex_unlock(&all.lock);
}
