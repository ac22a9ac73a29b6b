/* Hashes and checksums of byte strings. */
#include "common/base/hash.h"

#include <isa-l/crc.h>
#include <xxhash.h>

#include "common/base/memory.h"

uint32_t sg_crc32c(uint32_t crc, sg_bytes bytes)
{
    while (bytes.size) {
        size_t size = SG_MIN(bytes.size, (size_t)1 << 30); /* ISA-L takes an int. */
        crc = ~crc32_iscsi((unsigned char *)bytes.data, (int)size, ~crc);
        bytes = (sg_bytes){bytes.data + size, bytes.size - size};
    }
    return crc;
}

uint64_t sg_hash(uint64_t seed, sg_bytes bytes)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
