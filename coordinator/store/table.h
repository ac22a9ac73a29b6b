/* uthash and utlist. A failed HASH_ADD leaves hh.tbl NULL, instead of ending the process. */
#ifndef SG_STORE_TABLE_H
#define SG_STORE_TABLE_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* Empties a table, and gives each item to `free_item`. */
#define SG_TABLE_FREE(table, free_item)                                                                      \
    do {                                                                                                     \
        __typeof__(table) item_ = (table), next_;                                                            \
        HASH_CLEAR(hh, table);                                                                               \
        for (; item_; item_ = next_) {                                                                       \
            next_ = item_->hh.next;                                                                          \
            free_item(item_);                                                                                \
        }                                                                                                    \
    } while (0)

#endif
