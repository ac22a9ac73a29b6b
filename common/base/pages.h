/* Huge pages for large blocks from malloc. */
#ifndef SG_BASE_PAGES_H
#define SG_BASE_PAGES_H

/* Spares a large block most of its page faults, and makes freeing it quick. Does nothing to a small one. */
void sg_prefer_huge_pages(void *block);

#endif
