/* uthash and utlist. A failed HASH_ADD leaves hh.tbl NULL, instead of ending the process. */
#ifndef SG_STORE_TABLE_H
#define SG_STORE_TABLE_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

#endif
