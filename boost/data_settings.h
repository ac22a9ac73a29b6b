/* Which settings bear on a job's data as workers hold it. Jobs that differ in no such setting share it. */
#ifndef SG_BOOST_DATA_SETTINGS_H
#define SG_BOOST_DATA_SETTINGS_H

#include "model/params.h"

/* The names of those that do not, with spaces between them. */
extern const char sg_tree_settings[];

/* Of each setting that the schema, the bins, the blocks or any step before SYNC may depend on. `params` is an
 * sg_params. */
uint64_t sg_hash_data_settings(const void *params);

#endif
