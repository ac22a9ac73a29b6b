/* A whole set of parameters of XGBoost, LightGBM or CatBoost, as options of ours. What one means can depend
 * on its value and on the others: docs/reference/parameters.md has the rules. */
#ifndef STATGROVE_TRANSLATE_H
#define STATGROVE_TRANSLATE_H

#include <statgrove/estimator.h>
#include <statgrove/train.h>

SG_BEGIN_DECLS

/* Sets them all; our own names serve too. A list is its items with commas between. If any has no equal here,
 * or a bad value, none is set, and SG_EUSAGE names every such one. One that is only nearly met is a warning.
 */
SG_API SG_NODISCARD sg_status sg_training_set_all(sg_training *training, const sg_setting *settings,
                                                  size_t count, sg_error *err);

/* Gets an option that settings[index] stands for. It is valid during the call, and its value is NULL if that
 * setting's carries over as it is. */
typedef sg_status sg_translation_sink(void *context, size_t index, const sg_setting *option, sg_error *err);

/* For a binding: checks them likewise, and gives the options to the sink. One that asks for what is done
 * anyway stands for none. A value that the binding cannot spell yet may be NULL. */
SG_API SG_NODISCARD sg_status sg_translate_settings(const sg_setting *settings, size_t count,
                                                    sg_translation_sink *sink, void *context, sg_error *err);

SG_END_DECLS
#endif
