/* The little XML that a store's replies need: elements that have no attributes, found by name. */
#ifndef SG_BASE_S3_XML_H
#define SG_BASE_S3_XML_H

#include "common/base/bytes.h"

/* Gives what the next <name> holds, and moves *rest past it. Its data is NULL if there is none. */
sg_bytes sg_xml_next(sg_bytes *rest, const char *name);
/* The text of the first <name>, with its entities replaced, or "". False if it does not fit. */
bool sg_xml_text(sg_bytes xml, const char *name, char *out, size_t capacity);

#endif
