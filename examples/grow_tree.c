/* Four workers and a chief grow a regression tree with one accumulator and one parameter.
 *
 *     cc grow_tree.c -pthread -lstatgrove -o grow_tree
 *     ./grow_tree                   # in this process
 *     ./grow_tree 127.0.0.1:7447    # through a coordinator
 *
 * The stamp is the level. A worker waits for that level's tree, sends each of its rows to a leaf, and adds
 * the row's gradient under (leaf, feature, bucket). The chief flushes when every worker's shard is in, and
 * splits each leaf. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <statgrove/client.h>

enum { N_WORKERS = 4, N_ROWS = 2000, N_FEATURES = 3, N_BUCKETS = 16, DEPTH = 2, N_SPLITS = (1 << DEPTH) - 1 };

static const sg_handle histogram = {SG_KIND_SCALAR, "grow_tree", "histogram"};
static const sg_handle tree = {SG_KIND_PARAM, "grow_tree", "tree"};

/* Node n sends a row to 2n + 1 if its bucket of that feature is at most this one, and otherwise to 2n + 2. */
typedef struct {
    int32_t feature, bucket;
} split;

typedef struct {
    sg_client *client;
    uint32_t shard;
    pthread_t thread;
    int32_t leaves[N_ROWS * N_FEATURES], features[N_ROWS * N_FEATURES], buckets[N_ROWS * N_FEATURES];
    double gradients[N_ROWS * N_FEATURES], hessians[N_ROWS * N_FEATURES];
} worker;

static _Thread_local sg_error err;

static void check(sg_status status)
{
    if (status == SG_OK)
        return;
    fprintf(stderr, "grow_tree: %s\n", err.message);
    exit(1);
}

/* Made-up rows, for which the best tree is known. */
static void make_rows(worker *self)
{
    uint64_t state = self->shard;
    for (int cell = 0; cell < N_ROWS * N_FEATURES; cell++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        self->features[cell] = cell % N_FEATURES;
        self->buckets[cell] = (int32_t)(state >> 32) & (N_BUCKETS - 1);
    }
    for (int cell = 0; cell < N_ROWS * N_FEATURES; cell++) {
        const int32_t *x = &self->buckets[cell - cell % N_FEATURES];
        double label = x[1] <= 9 ? (x[0] <= 3 ? 1 : 2) : (x[2] <= 12 ? 10 : 14);
        self->gradients[cell] = -label; /* Of the squared error, at a prediction of 0. */
        self->hessians[cell] = 1;
    }
}

static void *work(void *argument)
{
    worker *self = argument;
    make_rows(self);
    for (int level = 0; level < DEPTH; level++) {
        sg_summaries published;
        check(sg_client_wait(self->client, &(sg_wait){tree, SG_WAIT_STAMP, level, .timeout_s = 60},
                             &published, &err));
        const split *splits = published.items->value.data;
        for (int cell = 0; cell < N_ROWS * N_FEATURES; cell++) {
            const int32_t *x = &self->buckets[cell - cell % N_FEATURES];
            int32_t node = 0;
            for (int step = 0; step < level; step++)
                node = 2 * node + 1 + (x[splits[node].feature] > splits[node].bucket);
            self->leaves[cell] = node;
        }
        sg_summaries_release(&published);

        sg_shape n = {1, {N_ROWS * N_FEATURES}};
        sg_stats rows = {.partition_ids = {SG_INT32, n, self->leaves},
                         .dimensions = {SG_INT32, n, self->features},
                         .feature_ids = {SG_INT32, n, self->buckets},
                         .gradients = {SG_FLOAT64, n, self->gradients},
                         .hessians = {SG_FLOAT64, n, self->hessians}};
        check(sg_client_add(self->client,
                            &(sg_add){level, &(sg_contents){histogram, &rows}, 1, &self->shard, 1}, NULL,
                            &err));
    }
    check(sg_client_close(self->client, &err));
    return NULL;
}

/* The sums come sorted by leaf, feature and bucket, so each run of them is one feature's histogram in one
 * leaf. */
static void choose_splits(const sg_stats *sums, split *splits)
{
    const int32_t *leaves = sums->partition_ids.data, *features = sums->dimensions.data;
    const int64_t *buckets = sums->feature_ids.data, count = sums->gradients.shape.dims[0];
    const double *g = sums->gradients.data, *h = sums->hessians.data;
    double best_gains[N_SPLITS] = {0};
    for (int64_t first = 0, end = 0; first < count; first = end) {
        double all_g = 0, all_h = 0, left_g = 0, left_h = 0;
        for (; end < count && leaves[end] == leaves[first] && features[end] == features[first]; end++) {
            all_g += g[end];
            all_h += h[end];
        }
        for (int64_t i = first; i + 1 < end; i++) {
            left_g += g[i];
            left_h += h[i];
            double gain = left_g * left_g / left_h + (all_g - left_g) * (all_g - left_g) / (all_h - left_h) -
                          all_g * all_g / all_h;
            if (gain > best_gains[leaves[i]]) {
                best_gains[leaves[i]] = gain;
                splits[leaves[i]] = (split){features[i], (int32_t)buckets[i]};
            }
        }
    }
}

int main(int argc, char **argv)
{
    sg_client *chief;
    check(argc > 1 ? sg_client_open(&(sg_client_options){argv[1]}, &chief, &err)
                   : sg_client_open_local(&chief, &err));
    check(sg_client_delete(chief, &(sg_handle){SG_KIND_ANY, "grow_tree"}, NULL, &err));
    check(sg_client_create(chief, &histogram,
                           &(sg_accumulator_settings){.fraction_bits = SG_DEFAULT_FRACTION_BITS}, NULL,
                           &err));

    static worker workers[N_WORKERS];
    for (uint32_t i = 0; i < N_WORKERS; i++) {
        workers[i].shard = i;
        check(sg_client_share(chief, &workers[i].client, &err));
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            return 1;
    }

    split splits[N_SPLITS] = {0};
    for (int level = 0; level < DEPTH; level++) {
        sg_summaries flushed;
        check(sg_client_put(chief, &tree, level, &(sg_tensor){SG_INT32, {2, {N_SPLITS, 2}}, splits}, &err));
        check(sg_client_wait(chief, &(sg_wait){histogram, SG_WAIT_SHARDS, level, N_WORKERS, 60}, NULL, &err));
        check(sg_client_flush(chief, &(sg_flush){level, level + 1, &histogram, 1}, &flushed, &err));
        choose_splits(&flushed.items->stats, splits);
        sg_summaries_release(&flushed);
    }
    for (int i = 0; i < N_WORKERS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int node = 0; node < N_SPLITS; node++)
        printf("node %d: x%d <= %d\n", node, splits[node].feature, splits[node].bucket);
    check(sg_client_close(chief, &err));
    return 0;
}
