/* The option tables, for bindings that build their keywords and help from them. */
#include <statgrove/train.h>

#include "launch/settings.h"

bool sg_training_option(size_t index, sg_option_info *out)
{
    static const char *const types[] = {[SG_OPTION_FLAG] = "flag",
                                        [SG_OPTION_INT] = "int",
                                        [SG_OPTION_REAL] = "real",
                                        [SG_OPTION_TEXT] = "text",
                                        [SG_OPTION_LIST] = "list"};
    sg_train_settings settings;
    sg_options groups[SG_N_TRAIN_GROUPS];
    sg_train_settings_groups(&settings, groups);
    for (const sg_options *group = groups; group < groups + SG_N_TRAIN_GROUPS; group++) {
        for (const sg_option *row = group->table; row->name; row++) {
            if (index--)
                continue;
            *out = (sg_option_info){row->name, types[row->type], row->initial, row->help,
                                    group->table == sg_data_option_table};
            return true;
        }
    }
    return false;
}
