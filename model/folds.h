/* Which fold a row belongs to. Each row has a key, and a fold is a range of keys, so any process can tell a
 * row's fold from the row and a few cuts. */
#ifndef SG_MODEL_FOLDS_H
#define SG_MODEL_FOLDS_H

#include "model/model.h"

enum { SG_N_FOLD_KEYS = 1 << 16, SG_MAX_STRATA = 256 };
/* The earliest rows of folds by time, which every fit trains on. As a fit's fold: it holds out no rows. */
enum { SG_NO_FOLD = UINT8_MAX };

/* Starts as {0}, which has no folds. */
typedef struct {
    uint32_t n_folds;
    bool by_time; /* The key is the row's number, and a fit trains only on the rows before its fold. */
    bool by_query;
    size_t n_strata;  /* Each class has cuts of its own, so that every fold gets its share of it. */
    uint64_t *cuts;   /* By stratum: each fold's first key. */
    uint64_t n_keys;  /* That some row has: about the number of distinct rows, unless those are many. */
    bool *is_ignored; /* By feature: those that play no part in a key, such as ids. */
    sg_pool pool;
} sg_folds;

static inline bool sg_folds_by_time(const sg_params *params)
{
    return params->fold_by && strcmp(params->fold_by, "time") == 0;
}

/* For rows without queries. The cuts and n_keys start at 0, and no feature is ignored. */
SG_NODISCARD sg_status sg_folds_init(sg_folds *folds, const sg_model *model, uint32_t n_folds, sg_error *err);
void sg_folds_release(sg_folds *folds);

/* Each row's key below SG_N_FOLD_KEYS, unless the folds are by time: a hash of its query if it has one, else
 * of its features. So equal rows share a fold, and no fit is validated on a copy of a row that it saw. */
void sg_fold_keys(const sg_folds *folds, const sg_model *model, const sg_chunk *chunk, uint64_t *keys);
static inline size_t sg_stratum_of(const sg_folds *folds, const sg_chunk *chunk, size_t row)
{
    return folds->n_strata > 1 ? (size_t)sg_clamp(chunk->labels[row], 0, (double)folds->n_strata - 1) : 0;
}

uint8_t sg_fold_of_key(const sg_folds *folds, size_t stratum, uint64_t key);
/* Sets a stratum's cuts from the number of its rows with each key. */
void sg_folds_cut(sg_folds *folds, size_t stratum, const uint64_t *counts);
void sg_folds_cut_by_time(sg_folds *folds, uint64_t n_rows);

static inline bool sg_fit_trains_on(const sg_folds *folds, uint8_t held_out, uint8_t fold)
{
    return folds->by_time ? fold < held_out || fold == SG_NO_FOLD : fold != held_out;
}

/* NULL if memory is short. Reading checks it against the model. */
json_t *sg_folds_to_json(const sg_folds *folds, const sg_model *model);
SG_NODISCARD sg_status sg_folds_from_json(sg_folds *folds, const sg_model *model, const json_t *json,
                                          sg_error *err);

#endif
