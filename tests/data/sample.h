/* Small tables for tests, and what reading them must give. */
#ifndef SG_TESTS_DATA_SAMPLE_H
#define SG_TESTS_DATA_SAMPLE_H

#include "tests/data/pipeline.h"
#include "tests/support/test.h"

/* `options` is "name=value name=value". */
sg_table *with_options(sg_table *table, const char *options);
sg_table *table_at(const char *path, const char *options);
sg_table *table_of(const char *text, const char *options); /* In a file called "data". */

/* These free the table. Every road must give the same rows, and `rows` if that is not NULL. */
reading assert_reads(sg_table *table, sg_label_use use, const char *rows);
void assert_rows(sg_table *table, const char *rows); /* With numeric labels. */
void assert_refused(sg_table *table, sg_label_use use, sg_status status, const char *words);
void assert_scans(sg_table *table, const sg_schema *schema, const char *rows);
void assert_scan_refused(sg_table *table, const sg_schema *schema, sg_status status, const char *words);

#endif
