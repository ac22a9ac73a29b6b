/* The simulated stores' records, for a lone coordinator and for a group's members alike. */
#ifndef SG_TESTS_SIM_DISK_H
#define SG_TESTS_SIM_DISK_H

#include "tests/sim/world.h"

void sim_apply(store *to, const sg_change *change);
void sim_copy_store(store *to, const store *from);
/* As SG_READ_RECORDS gives them. */
sg_status sim_read_records(const store *from, sg_blob *prefix, sg_buf *out, sg_error *err);

#endif
