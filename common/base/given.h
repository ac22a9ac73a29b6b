/* Which options were set by name, so that one that would have no effect can be refused. The groups need a
 * `given` mask. */
#ifndef SG_BASE_GIVEN_H
#define SG_BASE_GIVEN_H

#include "common/base/options.h"

/* The first given row among the names, which are between spaces, or among all if they are NULL. NULL if none.
 */
const sg_option *sg_options_first_given(sg_options options, const char *names);
/* SG_EUSAGE if there is such a row, with its name and then the reason, such as "needs --watch". */
SG_NODISCARD sg_status sg_options_refuse(sg_options options, const char *names, const char *reason,
                                         sg_error *err);

#endif
