/* Checksums, fingerprints and stateless random draws. All are the same on every machine. */
#ifndef SG_BASE_HASH_H
#define SG_BASE_HASH_H

#include "common/base/bytes.h"

/* CRC-32C. Pass 0 to start, or an earlier result to go on. */
uint32_t sg_crc32c(uint32_t crc, sg_bytes bytes);
uint64_t sg_hash(uint64_t seed, sg_bytes bytes); /* XXH3. */

/* The index-th number of the SplitMix64 stream that starts at `seed`. */
static inline uint64_t sg_draw(uint64_t seed, uint64_t index)
{
    uint64_t x = seed + (index + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

#endif
