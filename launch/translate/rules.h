/* What the parameters of other libraries mean here, where a second name for an option does not say it. */
#ifndef SG_LAUNCH_TRANSLATE_RULES_H
#define SG_LAUNCH_TRANSLATE_RULES_H

#include <statgrove/translate.h>

#include "common/base/options.h"

/* Both lists have spaces between their words. The name of an option stands for its other names too. A value
 * is a number, true, false or a pattern of the shell; NULL is any. */
typedef struct {
    const char *names, *values;
} sg_setting_pattern;

/* The first rule that fits a setting decides. If none does, the setting must name an option. */
typedef struct {
    sg_setting_pattern setting;
    /* The options that it stands for, as "name=value" or, to pass its value on, as "name". Of a value such as
     * "Huber:delta=2", that is what follows the '='. NULL if it asks for what is done anyway. */
    const char *options;
    sg_setting_pattern with, without; /* Other settings that must be there, and that must not. */
    int increment;                    /* Is added to the value that is passed on. */
    const char *warning, *refusal;    /* How the result differs; or why the setting is refused. */
} sg_translation_rule;

extern const sg_translation_rule sg_translation_rules[]; /* Ends with {0}. */

/* sg_translate_settings, into the options of these groups, which it does not change. */
SG_NODISCARD sg_status sg_translate_into(const sg_options *groups, size_t n_groups, sg_settings settings,
                                         sg_translation_sink *sink, void *context, sg_error *err);
/* The same for the members of a JSON object. The caller owns *out, which is NULL on failure. */
SG_NODISCARD sg_status sg_translate_json(const sg_options *groups, size_t n_groups, json_t *object,
                                         json_t **out, sg_error *err);

#endif
