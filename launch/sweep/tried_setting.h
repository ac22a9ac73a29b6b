/* One setting that a sweep varies, and its values or its range. */
#ifndef SG_LAUNCH_SWEEP_TRIED_SETTING_H
#define SG_LAUNCH_SWEEP_TRIED_SETTING_H

#include "common/base/options.h"

/* Starts as {0}. */
typedef struct {
    const sg_option *row; /* Of sg_param_table. */
    json_t *values;       /* Distinct, as a model's file has them. NULL for a range. */
    double low, high;
    bool is_logarithmic;
} sg_tried_setting;

/* Reads NAME=A,B,C, NAME=JSON_ARRAY, NAME=LOW..HIGH or NAME=log:LOW..HIGH. Free out->values afterwards,
 * whatever it returned. */
SG_NODISCARD sg_status sg_tried_setting_parse(const char *text, sg_tried_setting *out, sg_error *err);
/* The value that 64 random bits stand for, or NULL if memory is short. */
json_t *sg_tried_setting_draw(const sg_tried_setting *tried, uint64_t bits);

#endif
