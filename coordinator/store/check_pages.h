/* A reader of LMDB's file format that trusts nothing in it.
 *
 * LMDB follows the offsets in its pages unchecked, through a memory map, so a damaged file crashes the
 * process or makes it overwrite live pages. This reads the file with pread and checks every structure that
 * LMDB will rely on, the list of free pages included. Only a file that passes is given to LMDB. */
#ifndef SG_COORDINATOR_STORE_CHECK_PAGES_H
#define SG_COORDINATOR_STORE_CHECK_PAGES_H

#include "coordinator/store/changes.h"

/* LMDB's MDB_db and MDB_meta: data version 1, 64 bits. */
typedef struct {
    uint32_t page_size; /* In the tree of free pages only. */
    uint16_t flags, depth;
    uint64_t n_branches, n_leaves, n_overflows, n_entries, root;
} sg_page_tree;

typedef struct {
    uint32_t magic, version;
    uint64_t address, map_size;
    sg_page_tree free, main;
    uint64_t last_page, transaction;
} sg_page_root;

/* Reads the file's two headers and gives the newer. */
SG_NODISCARD sg_status sg_pages_root(int fd, sg_page_root *root, sg_error *err);
/* Checks all that `root` leads to, and visits the main tree's records. */
SG_NODISCARD sg_status sg_pages_walk(int fd, const sg_page_root *root, sg_record_visitor *visit,
                                     void *context, sg_error *err);

#endif
