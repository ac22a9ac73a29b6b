/* LambdaMART, NDCG and MAP. A batch is one query; rows with equal margins rank in row order.
 *
 * Each pair of rows with different labels, one of them in the top --rank-depth, has a logistic loss on the
 * difference of its margins, weighted by what a swap would do to the NDCG. As in XGBoost and LightGBM, that
 * weight is divided by the distance of the margins, and a query's total force is damped to its logarithm. */
#include <pthread.h>

#include "common/base/memory.h"
#include "data/rows/chunk.h"
#include "model/heads/head.h"

enum { N_GRADES = 32, LANES = 16, MOST_COUNTED = 256 };

static double discounts[SG_CHUNK_MAX_ROWS]; /* By rank, from 0. */

static void fill_discounts(void)
{
    for (size_t rank = 0; rank < SG_COUNT(discounts); rank++)
        discounts[rank] = M_LN2 / sg_ln((double)rank + 2);
}

SG_INLINE double gain_of(float label)
{
    return (double)((1U << (unsigned)label) - 1);
}

/* The DCG of the best order's first k rows. */
static double ideal_dcg(const sg_head_batch *batch, size_t k)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_discounts);
    uint32_t counts[N_GRADES] = {0}, grades = 0;
    for (size_t i = 0; i < batch->n_rows; i++) {
        counts[(size_t)batch->labels[i]]++;
        grades |= 1U << (unsigned)batch->labels[i];
    }
    double dcg = 0;
    size_t rank = 0;
    for (int grade = 31 - __builtin_clz(grades | 1); grade > 0; grade--)
        for (size_t end = SG_MIN(rank + counts[grade], k); rank < end; rank++)
            dcg += gain_of((float)grade) * discounts[rank];
    return dcg;
}

/* The rows by falling margin, in the low halves of the scratch's first items. A short query counts the rows
 * ahead of each, which has no branches. */
SG_INLINE const uint64_t *rank_rows(const sg_head_batch *batch)
{
    uint32_t n = (uint32_t)batch->n_rows;
    uint64_t *order = batch->scratch;
    if (n > MOST_COUNTED) {
        for (uint32_t i = 0; i < n; i++)
            order[i] = (uint64_t)~sg_float_key(batch->margins[i]) << 32 | i;
        sg_sort_keyed(order, order + n, n);
        return order;
    }
    uint32_t keys[MOST_COUNTED], ranks[MOST_COUNTED], padded = SG_ROUND_UP(n, LANES);
    memset(keys, 0, padded * sizeof *keys);
    memset(ranks, 0, padded * sizeof *ranks);
    for (uint32_t i = 0; i < n; i++)
        keys[i] = sg_float_key(batch->margins[i]);
    for (uint32_t other = 0; other < n; other++)
        for (uint32_t i = 0, key = keys[other]; i < padded; i++)
            ranks[i] += (key > keys[i]) | ((key == keys[i]) & (other < i));
    for (uint32_t i = 0; i < n; i++)
        order[ranks[i]] = i;
    return order;
}

SG_INLINE float label_at(const sg_head_batch *batch, const uint64_t *order, size_t rank)
{
    return batch->labels[(uint32_t)order[rank]];
}

/* Arrays by rank, padded to whole vectors. */
typedef struct {
    float *margins, *odds, *gains, *discounts;
    float *g, *h, *forces;
    float softening; /* Added to the distance of two margins. */
} ranked_query;

/* Adds the pull of one row on each of the first n. A pair is thus worked out twice, once for each of its
 * rows, but no sum crosses lanes, so every vector width gives the same bits. */
SG_INLINE void pull_towards(const ranked_query *query, uint32_t other, uint32_t n, float *restrict g,
                            float *restrict h, float *restrict forces)
{
    const float margin = query->margins[other], odds = query->odds[other], gain = query->gains[other],
                discount = query->discounts[other], softening = query->softening;
    const float *margins = query->margins, *all_odds = query->odds, *gains = query->gains,
                *all_discounts = query->discounts;
    for (uint32_t i = 0, padded = SG_ROUND_UP(n, LANES); i < padded; i++) {
        float lead = gains[i] - gain, own_odds = all_odds[i];
        float weight = fabsf(lead * (all_discounts[i] - discount)) / (softening + fabsf(margins[i] - margin));
        float upset = (lead > 0 ? odds : own_odds) / (odds + own_odds);
        float force = weight * upset * (i < n ? 1.0F : 0);
        g[i] -= copysignf(force, lead);
        h[i] += force * (1 - upset);
        forces[i] += force;
    }
}

SG_INLINE ranked_query lay_out(const sg_head_batch *batch, const uint64_t *order, double ideal)
{
    size_t n = batch->n_rows, padded = SG_ROUND_UP(n, LANES);
    float *at = (float *)((uint64_t *)batch->scratch + padded);
    ranked_query query = {
        at, at + padded, at + 2 * padded, at + 3 * padded, at + 4 * padded, at + 5 * padded, at + 6 * padded};
    memset(at, 0, 7 * padded * sizeof *at);
    for (size_t rank = 0; rank < n; rank++) {
        query.margins[rank] = batch->margins[(uint32_t)order[rank]];
        query.gains[rank] = (float)(gain_of(label_at(batch, order, rank)) / ideal);
        query.discounts[rank] = (float)discounts[rank];
    }
    const float top = query.margins[0];
    for (size_t rank = 0; rank < padded; rank++)
        query.odds[rank] = sg_expf(query.margins[rank] - top);
    query.softening = top == query.margins[n - 1] ? 1 : 0.01F;
    return query;
}

SG_INLINE void lambda_gradient(const sg_head_batch *batch, float *g, float *h)
{
    uint32_t n = (uint32_t)batch->n_rows, depth = (uint32_t)SG_MIN(batch->params->rank_depth, n);
    double ideal = ideal_dcg(batch, depth), force = 0;
    if (ideal == 0) {
        memset(g, 0, n * sizeof *g);
        memset(h, 0, n * sizeof *h);
        return;
    }
    const uint64_t *order = rank_rows(batch);
    ranked_query query = lay_out(batch, order, ideal);
    for (uint32_t rank = 0; rank < n; rank++)
        pull_towards(&query, rank, rank < depth ? n : depth, query.g, query.h, query.forces);
    for (uint32_t rank = 0; rank < n; rank++)
        force += query.forces[rank];
    float damping = (float)(force > 1e-9 ? sg_ln(1 + force) / force * M_LOG2E : M_LOG2E);
    for (uint32_t rank = 0; rank < n; rank++) {
        g[(uint32_t)order[rank]] = query.g[rank] * damping;
        h[(uint32_t)order[rank]] = query.h[rank] * damping;
    }
}
SG_GRADIENT_KERNEL(lambda_gradients, lambda_gradient);

/* Both metrics are 1 for a query with nothing relevant. */
SG_INLINE void query_ndcg(const sg_head_batch *batch, double *terms)
{
    size_t k = SG_MIN((size_t)batch->params->rank_at, batch->n_rows);
    double ideal = ideal_dcg(batch, k), dcg = 0;
    const uint64_t *order = rank_rows(batch);
    for (size_t rank = 0; rank < k; rank++)
        dcg += gain_of(label_at(batch, order, rank)) * discounts[rank];
    *terms = ideal > 0 ? dcg / ideal : 1;
}
SG_TERM_KERNEL(query_ndcgs, query_ndcg);
static const sg_head_metric ndcg = {"ndcg", SG_MEAN_OF_QUERIES, query_ndcgs, .higher_is_better = true};

SG_INLINE void average_precision(const sg_head_batch *batch, double *terms)
{
    size_t k = SG_MIN((size_t)batch->params->rank_at, batch->n_rows), n_relevant = 0, n_hits = 0;
    const uint64_t *order = rank_rows(batch);
    double sum = 0;
    for (size_t i = 0; i < batch->n_rows; i++)
        n_relevant += batch->labels[i] > 0;
    for (size_t rank = 0; rank < k; rank++)
        if (label_at(batch, order, rank) > 0)
            sum += (double)++n_hits / (double)(rank + 1);
    *terms = n_relevant ? sum / (double)SG_MIN(n_relevant, k) : 1;
}
SG_TERM_KERNEL(average_precisions, average_precision);
static const sg_head_metric map = {"map", SG_MEAN_OF_QUERIES, average_precisions, .higher_is_better = true};

static bool is_grade(double label)
{
    return label >= 0 && label < N_GRADES && label == floor(label);
}

const sg_head sg_head_ranking = {
    .name = "ranking",
    .aliases = "rank lambdamart lambdarank rank:ndcg LambdaMart",
    .help = "A score that orders the rows of each query, by LambdaMART.",
    .options = "rank-at rank-depth",
    .by_query = true,
    .accepts = is_grade,
    .label_rule = "a grade of relevance: a whole number from 0 to 31",
    .link = sg_link_to_zero,
    .gradients = lambda_gradients,
    .metrics = {&ndcg, &map},
};
