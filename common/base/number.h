/* Numbers as text, whatever the locale. */
#ifndef SG_BASE_NUMBER_H
#define SG_BASE_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <statgrove/status.h>

SG_BEGIN_DECLS

enum { SG_NUMBER_TEXT_SIZE = 32 };

/* True if all of [begin, end) is one decimal number, "inf" or "nan", with an optional sign. */
bool sg_parse_double(const char *begin, const char *end, double *out);
/* The shortest text that reads back as the same value. Adds a NUL and returns the length. */
size_t sg_format_double(double value, char out[SG_NUMBER_TEXT_SIZE]);
size_t sg_format_float(float value, char out[SG_NUMBER_TEXT_SIZE]);
size_t sg_format_integer(int64_t value, char out[SG_NUMBER_TEXT_SIZE]);

SG_END_DECLS
#endif
