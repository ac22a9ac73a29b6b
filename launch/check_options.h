/* Refuses training options that exclude each other, or that would have no effect. Only what the user has just
 * set is judged: stored models and jobs hold every option. */
#ifndef SG_LAUNCH_CHECK_OPTIONS_H
#define SG_LAUNCH_CHECK_OPTIONS_H

#include "launch/settings.h"

/* The options that say where to run. */
SG_NODISCARD sg_status sg_train_settings_check(const sg_train_settings *settings, bool has_data,
                                               sg_error *err);
/* The options that belong to a head. */
SG_NODISCARD sg_status sg_train_settings_check_head(const sg_train_settings *settings, sg_error *err);
/* As sg_heads_named. If none is named, they are those of the model to continue. */
SG_NODISCARD sg_status sg_train_settings_heads(const sg_train_settings *settings, uint64_t *out,
                                               sg_error *err);

#endif
