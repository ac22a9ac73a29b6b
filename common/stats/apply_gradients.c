/* A flush of an embedding: chains the gradients that have the same key, sums each chain, and runs the rule.
 */
#include <math.h>

#include "common/base/hash.h"
#include "common/base/sort.h"
#include "common/reduce/exact_sum.h"
#include "common/stats/gradients.h"

enum { PREFETCH_DISTANCE = 16 };

/* Terms are numbered from 1, so that 0 is none. */
typedef struct {
    uint64_t key;
    const sg_unaligned_float *floats;
    uint32_t next;
    bool is_first;
} term;

typedef struct {
    term *terms;
    size_t n_terms, n_floats;
    double *sums, *errors;
    float *rounded;
} flush;

static void list_terms(const sg_gradients *gradients, term *terms)
{
    for (size_t add = 0; add < gradients->n_adds; add++) {
        sg_float_rows rows = sg_gradients_of_add(gradients, add);
        for (size_t i = 0; i < rows.count; i++) {
            const sg_float_row *row = sg_float_rows_at(&rows, i);
            *++terms = (term){row->key, sg_row_floats(row)};
        }
    }
}

/* Returns the number of distinct keys. `firsts` is an empty hash table of 2^bits places. */
static size_t chain_terms(term *terms, size_t n_terms, uint64_t seed, uint32_t *firsts, unsigned bits)
{
    size_t n_keys = 0, mask = ((size_t)1 << bits) - 1;
    for (uint32_t i = 1; i <= n_terms; i++) {
        if (i + PREFETCH_DISTANCE <= n_terms)
            __builtin_prefetch(&firsts[sg_draw(seed, terms[i + PREFETCH_DISTANCE].key) & mask]);
        size_t at = sg_draw(seed, terms[i].key) & mask;
        while (firsts[at] && terms[firsts[at]].key != terms[i].key)
            at = (at + 1) & mask;
        if (firsts[at]) {
            terms[i].next = terms[firsts[at]].next;
            terms[firsts[at]].next = i;
        } else {
            firsts[at] = i;
            terms[i].is_first = true;
            n_keys++;
        }
    }
    return n_keys;
}

static double sum_exactly(const term *terms, uint32_t first, size_t column)
{
    sg_exact sum = {0};
    for (uint32_t at = first; at; at = terms[at].next)
        sg_exact_add(&sum, terms[at].floats[column]);
    return sg_exact_value(&sum);
}

/* Doubles have 29 bits more than floats, so they nearly always add them without error. Where they do, both
 * differences give the other term back. */
static const sg_unaligned_float *sum_chain(const flush *self, uint32_t first)
{
    const term *terms = self->terms;
    if (!terms[first].next)
        return terms[first].floats;
    size_t n_floats = self->n_floats;
    double *sums = self->sums, *errors = self->errors;
    memset(sums, 0, n_floats * sizeof *sums);
    memset(errors, 0, n_floats * sizeof *errors);
    for (uint32_t at = first; at; at = terms[at].next) {
        const sg_unaligned_float *floats = terms[at].floats;
#pragma omp simd
        for (size_t i = 0; i < n_floats; i++) {
            double a = sums[i], b = floats[i], sum = a + b;
            errors[i] += fabs(sum - a - b) + fabs(sum - b - a);
            sums[i] = sum;
        }
    }
    for (size_t i = 0; i < n_floats; i++)
        self->rounded[i] = (float)(errors[i] == 0 ? sums[i] : sum_exactly(terms, first, i));
    return self->rounded;
}

static void update_rows(const flush *self, sg_row_table *table)
{
    const sg_embedding_config *config = &table->config;
    sg_rule_step step = sg_rule_step_of(&config->options.params, ++table->n_flushes);
    for (uint32_t next = 1; next <= self->n_terms;) {
        uint32_t firsts[SG_ROW_BLOCK];
        uint64_t keys[SG_ROW_BLOCK];
        sg_float_row *rows[SG_ROW_BLOCK];
        size_t count = 0;
        for (; next <= self->n_terms && count < SG_ROW_BLOCK; next++) {
            const term *each = &self->terms[next];
            __builtin_prefetch(self->terms[each->next].floats);
            firsts[count] = next;
            keys[count] = each->key;
            count += each->is_first;
        }
        sg_row_table_find_or_add(table, keys, count, rows);
        for (size_t i = 0; i < count; i++)
            config->rule->update(&step, config->layout.width, sg_row_floats(rows[i]),
                                 sum_chain(self, firsts[i]));
    }
}

bool sg_gradients_apply(const sg_gradients *gradients, sg_row_table *table)
{
    SG_SCOPED(sg_pool) pool = {0};
    flush self = {.n_terms = gradients->n_rows,
                  .n_floats = table->config.layout.width * (1 + table->config.rule->takes_hessians)};
    unsigned bits = sg_bit_width(self.n_terms) + 1;
    uint32_t *firsts = sg_pool_alloc(&pool, (size_t)1 << bits, sizeof *firsts);
    SG_POOL_NEW(&pool, self.terms, self.n_terms + 1);
    SG_POOL_NEW(&pool, self.sums, self.n_floats);
    SG_POOL_NEW(&pool, self.errors, self.n_floats);
    SG_POOL_NEW(&pool, self.rounded, self.n_floats);
    if (pool.failed)
        return false;
    list_terms(gradients, self.terms);
    if (!sg_row_table_reserve(table, chain_terms(self.terms, self.n_terms, table->seed, firsts, bits)))
        return false;
    update_rows(&self, table);
    return true;
}
