/* The formats that people try and we do not read, so that each is refused by its name. */
#ifndef SG_DATA_IO_UNSUPPORTED_FORMATS_H
#define SG_DATA_IO_UNSUPPORTED_FORMATS_H

#include "common/base/options.h"
#include "data/text/text.h"

/* SG_EPARSE if the start of the file, once unpacked, shows such a format. */
SG_NODISCARD sg_status sg_unsupported_check_head(const char *path, sg_string head, sg_error *err);
/* SG_EPARSE if it shows only that the file is no text. */
SG_NODISCARD sg_status sg_unsupported_check_text(const char *path, sg_string head, sg_error *err);
/* SG_EINVAL if a file belongs to a table format such as Delta Lake, whose log says which rows count. */
SG_NODISCARD sg_status sg_unsupported_check_folders(const sg_text_list *paths, sg_error *err);
/* What an extension stands for, as in "an Excel workbook", or NULL. */
const char *sg_unsupported_name(sg_string extension);

#endif
