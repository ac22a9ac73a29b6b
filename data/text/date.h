/* Dates and timestamps as seconds since 1970, UTC. One without a zone is taken as UTC. */
#ifndef SG_DATA_TEXT_DATE_H
#define SG_DATA_TEXT_DATE_H

#include "data/text/amount.h"

/* How to read 01/02/03. */
typedef enum { SG_ORDER_UNKNOWN, SG_ORDER_DMY, SG_ORDER_MDY, SG_ORDER_YMD, SG_ORDER_COUNT } sg_date_order;

typedef struct {
    bool valid;
    bool ambiguous;      /* A date, but which depends on the order; not valid. */
    sg_date_order shows; /* The order that it was read in, if its text needs one. */
    sg_amount seconds;
} sg_date;

sg_date sg_date_parse(sg_string text, sg_date_order order);
sg_date sg_date_parse_as(sg_string text, const char *strptime_format);

#endif
