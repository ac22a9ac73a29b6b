/* The options that are forwarded to the coordinator or the workers, as NAME=VALUE. `NAME=` unsets one. */
#ifndef SG_SSH_FORWARDED_OPTIONS_H
#define SG_SSH_FORWARDED_OPTIONS_H

#include "common/base/options.h"

/* A new array, or NULL if memory is short. The given options replace the kept ones of their own names, and an
 * empty one replaces all. */
json_t *sg_forwarded_options_merge(json_t *saved, json_t *given);
/* Refuses those that the cluster sets itself. */
SG_NODISCARD sg_status sg_forwarded_options_check(const sg_text_list *options, sg_error *err);
/* Returns the arguments with the options after them, or releases them and returns NULL if memory is short. */
json_t *sg_forwarded_options_append(json_t *arguments, const sg_text_list *options);

#endif
