/* Routing: sending the rows of a node to its children. */
#ifndef SG_BOOST_KERNELS_PARTITION_H
#define SG_BOOST_KERNELS_PARTITION_H

#include <stddef.h>
#include <stdint.h>

#include "common/base/cpu.h"

enum { SG_BYTE_BIN_WORDS = 256 / 32 };

/* Each has room for what a vector may overrun. */
typedef struct {
    uint16_t rows[(1 << 16) + 32];
    uint64_t bits[(1 << 16) / 64 + 16];
} sg_partition_scratch;

typedef struct {
    const uint8_t *column; /* A bin for each row. */
    unsigned bin_bytes;    /* 1 or 2. */
    /* A bit for each bin that goes left: 256 of them with one-byte bins. */
    const uint32_t *goes_left;
} sg_route;

/* Moves the rows that go left to the front and returns their number. Both sides keep their order,
 * which must ascend. Any valid row numbers follow, 8 at least, and 64 bytes after the column can be read. */
typedef size_t sg_partition_kernel(uint16_t *rows, size_t n, const sg_route *route,
                                   sg_partition_scratch *scratch);
extern sg_partition_kernel *const sg_partition[SG_N_CPU_LEVELS];

#endif
