/* A search as people type it: each of its words must be in one of the texts, whatever its ASCII case. */
#ifndef SG_BASE_SEARCH_H
#define SG_BASE_SEARCH_H

#include <stdbool.h>
#include <stddef.h>

enum { SG_MAX_SEARCH_SIZE = 1024, SG_MAX_SEARCH_RESULTS = 100 };

/* Words stand between spaces and slashes, so that "container/name" finds both. With none, all matches. */
bool sg_search_matches(const char *search, const char *const *texts, size_t n_texts);

#endif
