/* Rounds categories' sums, and bounds the splits from what is left. docs/internals/split-search.md derives
 * the bound and its margins. */
#include "boost/splits/category_summary.h"

#include "boost/histograms/packing.h"
#include "common/base/sort.h"

/* The mean size of a category's excess, and of its hessians, is so many units or up to twice that. */
enum { MEAN_UNITS = 32 };

/* A summary is the two shifts from quanta to units, then each category's sums in units. A category with rows
 * has one more unit of hessians, so that only empty ones are 0. */
void sg_write_category_summary(const sg_pair *slots, size_t n_bins, sg_pair quantum, double mean_gradient,
                               sg_cpu_level cpu, sg_buf *out)
{
    double excess = 0, weight = 0, n_present = 0;
    for (const sg_pair *slot = slots; slot < slots + n_bins; slot++) {
        excess += fabs(slot->g - mean_gradient * slot->h);
        weight += slot->h;
        n_present += slot->h > 0;
    }
    double n_units = MEAN_UNITS * fmax(n_present, 1);
    sg_shifts shifts = sg_shifts_for((sg_pair){excess / n_units, weight / n_units}, mean_gradient, quantum);
    sg_pair per_quantum = {1 / quantum.g, 1 / quantum.h};
    sg_buf_put(out, &shifts, sizeof shifts);
    for (size_t first = 0; first < n_bins; first += SG_PACKED_RUN) {
        sg_pair run[SG_PACKED_RUN];
        size_t n = SG_MIN(n_bins - first, SG_PACKED_RUN);
        for (size_t i = 0; i < n; i++) {
            int64_t g = (int64_t)(slots[first + i].g * per_quantum.g),
                    h = (int64_t)(slots[first + i].h * per_quantum.h);
            run[i] = (sg_pair){(double)(g >> shifts.g), (double)((h >> shifts.h) + (g || h))};
        }
        sg_pack[cpu](run, n, (sg_pair){1, 1}, out);
    }
}

void sg_add_category_summary(sg_category_range *sum, size_t n_bins, sg_pair quantum, sg_cpu_level cpu,
                             sg_cursor *in)
{
    sg_pair unit = sg_shifted(quantum, sg_read_shifts(in)), lost = sg_pair_subtract(unit, quantum);
    for (size_t first = 0; first < n_bins; first += SG_PACKED_RUN) {
        sg_pair run[SG_PACKED_RUN] = {{0}};
        size_t n = SG_MIN(n_bins - first, SG_PACKED_RUN);
        sg_unpack_add[cpu](run, n, unit, in);
        for (size_t i = 0; i < n; i++) {
            double has_rows = run[i].h > 0;
            sg_pair least = {run[i].g, run[i].h - has_rows * unit.h};
            sg_category_range *range = &sum[first + i];
            range->least = sg_pair_add(range->least, least);
            range->most =
                sg_pair_add(range->most, (sg_pair){least.g + has_rows * lost.g, least.h + has_rows * lost.h});
        }
    }
}

/* The greatest excess that each weight allows, or with a sign of -1 the least, is a chain of straight pieces.
 */
typedef struct {
    const sg_search *search;
    sg_leaf_rule rule; /* Of sets. */
    double mean_gradient, sign;
    sg_pair end; /* Its g is the excess times the sign. */
    double bound;
} chain;

static void score_at(chain *self, sg_pair piece, double h)
{
    sg_leaf_rule rule = self->rule;
    double excess = self->end.g + piece.g * ((h - self->end.h) / piece.h);
    rule.min_weight = -INFINITY;
    double score = sg_split_score(&rule, rule.plain, self->sign * excess + self->mean_gradient * h, h,
                                  self->search->result->total, 0);
    self->bound = SG_MAX(self->bound, score);
}

/* Scores the ends of what lies between the least weight of a child and half of the node's. */
static void add_piece(chain *self, sg_pair piece)
{
    double lightest = self->rule.min_weight, half = self->search->result->total.h / 2;
    if (self->end.h < lightest && self->end.h + piece.h >= lightest)
        score_at(self, piece, lightest);
    if (self->end.h < half && self->end.h + piece.h >= lightest)
        score_at(self, piece, SG_MIN(self->end.h + piece.h, half));
    self->end = sg_pair_add(self->end, piece);
}

/* The most excess, times the sign, for the least weight. It is a little more, since pieces are sorted by only
 * 20 bits of their slopes. */
static sg_pair piece_of(const chain *self, sg_category_range range)
{
    double mean = self->sign * self->mean_gradient, g = self->sign > 0 ? range.most.g : -range.least.g;
    return (sg_pair){(g - mean * (mean > 0 ? range.least.h : range.most.h)) * (1 + 0x1p-16), range.least.h};
}

static double bound_chain(chain self, const sg_category_range *sum, size_t n_bins, const bool *is_candidate,
                          sg_category_range rest, sg_pair *pieces)
{
    size_t n = 0;
    uint64_t *order = self.search->scratch;
    /* The rest takes the place of its first category. */
    for (size_t bin = 0; bin < n_bins; bin++) {
        sg_pair piece = pieces[bin] = piece_of(&self, is_candidate[bin] ? sum[bin] : rest);
        rest = is_candidate[bin] ? rest : (sg_category_range){0};
        if (piece.g > 0)
            order[n++] = sg_double_bits(piece.g / fabs(piece.h)) >> 32 << 32 | bin;
    }
    sg_sort_keyed(order, order + n, n);
    while (n)
        add_piece(&self, pieces[(uint32_t)order[--n]]);
    add_piece(&self, (sg_pair){0, self.search->result->total.h});
    return self.bound;
}

double sg_bound_categories(const sg_search *search, const sg_section *section, const sg_category_range *sum,
                           bool *is_needed, sg_pair *scratch)
{
    const sg_lanes node = {.total = search->result->total, search->rules->leaf};
    double least_weight = sg_least_category_weight(search, section, NULL), bound = -INFINITY, size = 0;
    double mean_gradient = node.total.h > 0 ? node.total.g / node.total.h : 0;
    sg_category_range rest = {0};
    bool any = false;
    for (size_t bin = 0; bin < section->n_bins; bin++) {
        sg_category_range range = sum[bin];
        any |= is_needed[bin] = range.most.h >= least_weight && range.most.h > 0;
        size += SG_MAX(range.most.g, -range.least.g) + fabs(mean_gradient) * range.most.h;
        if (is_needed[bin]) {
            double alone = sg_bound_box(&node, node.rule.plain, 0,
                                        (sg_box){range.least.g, range.most.g, range.least.h, range.most.h});
            bound = SG_MAX(bound, alone);
        } else {
            rest =
                (sg_category_range){sg_pair_add(rest.least, range.least), sg_pair_add(rest.most, range.most)};
        }
    }
    sg_leaf_rule of_sets = sg_category_set_rule(search, section, least_weight);
    for (int sign = -1; any && node.total.h >= 2 * of_sets.min_weight && sign <= 1; sign += 2) {
        chain start = {search, of_sets, mean_gradient, sign, {size * 0x1p-32, 0}, bound};
        bound = bound_chain(start, sum, section->n_bins, is_needed, rest, scratch);
    }
    /* An empty category takes one bit of an answer, but a gap takes bytes of the request. */
    for (size_t bin = 0; bin < section->n_bins; bin++)
        is_needed[bin] |= sum[bin].most.h == 0;
    return bound;
}

double sg_guess_categories(const sg_search *search, const sg_section *section, const sg_category_range *sum,
                           sg_pair *scratch)
{
    const double sure_share = 0.85; /* Of the gain. Slightly other sums may give other sets. */
    for (size_t bin = 0; bin < section->n_bins; bin++)
        scratch[bin] =
            (sg_pair){(sum[bin].least.g + sum[bin].most.g) / 2, (sum[bin].least.h + sum[bin].most.h) / 2};
    sg_search_result guess = {search->result->n_rows, search->result->total, {.score = -INFINITY}};
    sg_search_categories(&(sg_search){search->rules, &guess, search->cpu, search->scratch}, section, scratch);
    const sg_leaf_rule *rule = &search->rules->leaf;
    double own =
        sg_leaf_score(rule, guess.total.g, guess.total.h, sg_leaf_value(rule, guess.total.g, guess.total.h));
    return guess.best.score > own ? own + sure_share * (guess.best.score - own) : -INFINITY;
}
