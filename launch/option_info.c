/* The option tables, for bindings that build their keywords and help from them. */
#include <statgrove/train.h>

#include "launch/options_to_spec.h"

/* NULL past the last. */
static const sg_option *row_at(size_t index, bool *is_data)
{
    sg_train_settings settings;
    sg_options groups[SG_N_TRAIN_GROUPS];
    sg_train_settings_groups(&settings, groups);
    for (size_t group = 0; group < SG_N_TRAIN_GROUPS; group++) {
        *is_data = group == SG_GROUP_DATA;
        for (const sg_option *row = groups[group].table; row->name; row++)
            if (!index--)
                return row;
    }
    return NULL;
}

bool sg_training_option(size_t index, sg_option_info *out)
{
    static const char *const types[] = {[SG_OPTION_FLAG] = "flag",
                                        [SG_OPTION_INT] = "int",
                                        [SG_OPTION_REAL] = "real",
                                        [SG_OPTION_TEXT] = "text",
                                        [SG_OPTION_LIST] = "list"};
    bool is_data;
    const sg_option *row = row_at(index, &is_data);
    if (row)
        *out = (sg_option_info){row->name, types[row->type], row->initial, row->help, is_data};
    return row != NULL;
}

const char *sg_training_option_others(size_t index)
{
    const sg_option *row = row_at(index, &(bool){false});
    return row && row->others ? row->others : "";
}
