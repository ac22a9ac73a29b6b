/* Settings as one text, such as "k=2 class_id=0", which is how the public API takes them. */
#ifndef SG_STATS_OPTION_WORDS_H
#define SG_STATS_OPTION_WORDS_H

#include "common/base/options.h"

/* `words` may be NULL. */
SG_NODISCARD sg_status sg_options_apply_words(sg_options options, const char *words, sg_error *err);

#endif
