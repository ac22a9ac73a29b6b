/* Walks the pages of an LMDB file and checks each. */
#include "coordinator/store/check_pages.h"

#include <errno.h>
#include <inttypes.h>
#include <lmdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"

_Static_assert(sizeof(size_t) == 8 && MDB_VERSION_MAJOR == 0 && MDB_VERSION_MINOR == 9,
               "the layouts here are those of LMDB 0.9 on 64 bits");

#define LMDB_MAGIC 0xbeefc0deU
#define NO_PAGE UINT64_MAX
enum { BRANCH_PAGE = 1, LEAF_PAGE = 2, OVERFLOW_PAGE = 4, HEADER_PAGE = 8, BIG_VALUE_NODE = 1 };
enum { N_HEADER_PAGES = 2, MIN_PAGE_SIZE = 4096, MAX_PAGE_SIZE = 32768, MAX_DEPTH = 24, MAX_KEY_SIZE = 511 };

/* Node offsets follow it, up to `lower`. The nodes lie, without gaps, from `upper` to the end of the page. */
typedef struct {
    uint64_t number;
    uint16_t unused, flags;
    union {
        struct {
            uint16_t lower, upper;
        };
        uint32_t n_overflow_pages;
    };
} page_header;

/* The key follows it, and in a leaf the value or its first page. In a branch, 48 bits name the child. */
typedef struct {
    uint32_t value_size;
    uint16_t flags, key_size;
} node_header;

typedef struct {
    node_header header;
    sg_bytes key, rest;
} node;

typedef struct {
    int fd;
    const sg_page_root *root;
    const sg_page_tree *tree;
    uint64_t page_size, n_file_pages;
    uint8_t *claimed; /* A byte for each page: each may be used, or free, just once. */
    uint8_t *levels;  /* A page for each level of the tree. */
    sg_buf big_value;
    sg_record_visitor *visit;
    void *context;
} walk;

static sg_status read_at(int fd, uint64_t offset, void *out, size_t size, sg_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return sg_fail(err, SG_ECORRUPT, "the data file is cut short");
        if (got < 0 && errno != EINTR)
            return sg_fail_errno(err, "cannot read the data file");
        done += (size_t)SG_MAX(got, 0);
    }
    return SG_OK;
}

static sg_status fail_page(uint64_t number, const char *fault, sg_error *err)
{
    return sg_fail(err, SG_ECORRUPT, "page %" PRIu64 " %s", number, fault);
}

static sg_status read_root(int fd, uint64_t number, uint64_t offset, sg_page_root *root, sg_error *err)
{
    struct {
        page_header header;
        sg_page_root root;
    } page;
    SG_TRY(read_at(fd, offset, &page, sizeof page, err));
    *root = page.root;
    uint32_t size = root->free.page_size;
    if (page.header.number != number || page.header.flags != HEADER_PAGE || root->magic != LMDB_MAGIC ||
        root->version != 1 || size < MIN_PAGE_SIZE || size > MAX_PAGE_SIZE || (size & (size - 1)) ||
        (root->free.flags & ~MDB_NOSUBDIR) != MDB_INTEGERKEY || root->main.flags ||
        root->transaction % 2 != number || root->transaction > INT64_MAX)
        return fail_page(number, "is not a valid header", err);
    return SG_OK;
}

sg_status sg_pages_root(int fd, sg_page_root *root, sg_error *err)
{
    sg_page_root even, odd;
    SG_TRY(read_root(fd, 0, 0, &even, err));
    SG_TRY(read_root(fd, 1, even.free.page_size, &odd, err));
    *root = even.transaction > odd.transaction ? even : odd;
    if (even.free.page_size != odd.free.page_size ||
        root->transaction != SG_MIN(even.transaction, odd.transaction) + 1)
        return sg_fail(err, SG_ECORRUPT, "the data file's two headers disagree");
    return SG_OK;
}

static sg_status claim(walk *self, uint64_t number, sg_error *err)
{
    if (number < N_HEADER_PAGES || number > self->root->last_page)
        return fail_page(number, "is out of range", err);
    return self->claimed[number]++ ? fail_page(number, "is used twice", err) : SG_OK;
}

static sg_status read_big_value(walk *self, uint64_t first, size_t size, sg_bytes *value, sg_error *err)
{
    page_header header;
    SG_TRY(claim(self, first, err));
    SG_TRY(read_at(self->fd, first * self->page_size, &header, sizeof header, err));
    if (header.number != first || header.flags != OVERFLOW_PAGE ||
        header.n_overflow_pages * self->page_size < sizeof header + size)
        return fail_page(first, "does not start a value", err);
    if (first + header.n_overflow_pages > self->n_file_pages)
        return fail_page(first, "starts a value that runs past the end of the data file", err);
    for (uint64_t i = 1; i < header.n_overflow_pages; i++)
        SG_TRY(claim(self, first + i, err));
    self->big_value.size = 0;
    void *bytes = sg_buf_extend(&self->big_value, size);
    if (!bytes)
        return sg_fail_memory(err);
    *value = sg_buf_bytes(&self->big_value);
    return read_at(self->fd, first * self->page_size + sizeof header, bytes, size, err);
}

static uint64_t number_in(sg_bytes bytes, size_t index)
{
    uint64_t number;
    memcpy(&number, bytes.data + index * sizeof number, sizeof number);
    return number;
}

/* The key is a transaction, and the value a count, then the pages that it freed, in descending order. */
static sg_status claim_free_pages(walk *self, sg_bytes key, sg_bytes list, sg_error *err)
{
    if (number_in(key, 0) == 0 || number_in(key, 0) > self->root->transaction ||
        list.size < sizeof(uint64_t) || number_in(list, 0) >= list.size / sizeof(uint64_t))
        return sg_fail(err, SG_ECORRUPT, "malformed list of free pages");
    for (size_t i = 1; i <= number_in(list, 0); i++) {
        if (i > 1 && number_in(list, i) > number_in(list, i - 1))
            return sg_fail(err, SG_ECORRUPT, "a list of free pages is out of order");
        SG_TRY(claim(self, number_in(list, i), err));
    }
    return SG_OK;
}

static bool in_free_tree(const walk *self)
{
    return self->tree == &self->root->free;
}

static int compare_keys(const walk *self, sg_bytes a, sg_bytes b)
{
    return in_free_tree(self) ? SG_COMPARE(number_in(a, 0), number_in(b, 0)) : sg_bytes_compare(a, b);
}

/* Returns the bytes that the node takes, or 0 if it runs off the page. */
static size_t read_node(sg_bytes page, size_t offset, bool leaf, node *out)
{
    sg_cursor cursor = sg_cursor_of(page);
    sg_cursor_take(&cursor, offset);
    sg_cursor_get(&cursor, &out->header, sizeof out->header);
    out->key = sg_cursor_take(&cursor, out->header.key_size);
    out->rest = sg_cursor_take(&cursor, !leaf               ? 0
                                        : out->header.flags ? sizeof(uint64_t)
                                                            : out->header.value_size);
    return cursor.failed ? 0 : SG_ROUND_UP(page.size - cursor.left - offset, 2);
}

static size_t node_offset(sg_bytes page, size_t index)
{
    uint16_t offset;
    memcpy(&offset, page.data + sizeof(page_header) + index * sizeof offset, sizeof offset);
    return offset;
}

/* Returns the number of nodes if they fill their part of the page exactly, or else 0. */
static size_t check_layout(sg_bytes page, uint64_t number, bool leaf)
{
    page_header header;
    memcpy(&header, page.data, sizeof header);
    if (header.number != number || header.flags != (leaf ? LEAF_PAGE : BRANCH_PAGE) ||
        header.lower < sizeof header || header.lower > header.upper || header.upper > page.size ||
        (header.lower | header.upper) % 2)
        return 0;
    size_t n_nodes = (header.lower - sizeof header) / sizeof(uint16_t), n_found = 0, size;
    uint8_t starts[(UINT16_MAX + 1) / 8] = {0};
    for (size_t i = 0; i < n_nodes; i++)
        starts[node_offset(page, i) / 8] |= 1 << node_offset(page, i) % 8;
    for (size_t at = header.upper; at < page.size; at += size, n_found++)
        if (!(starts[at / 8] >> at % 8 & 1) || !(size = read_node(page, at, leaf, &(node){0})))
            return 0;
    return n_found == n_nodes ? n_nodes : 0;
}

/* Keys rise, from `low` on and below `high`; an empty bound is none. A branch's first key is not used. */
static bool check_keys(const walk *self, sg_bytes page, size_t n_nodes, bool leaf, sg_bytes low,
                       sg_bytes high)
{
    for (size_t i = 0; i < n_nodes; i++) {
        node entry;
        read_node(page, node_offset(page, i), leaf, &entry);
        if (entry.key.size > MAX_KEY_SIZE || (leaf && entry.header.flags > BIG_VALUE_NODE))
            return false;
        if (!leaf && i == 0)
            continue;
        if (in_free_tree(self) ? entry.key.size != sizeof(uint64_t) : !entry.key.size)
            return false;
        if ((low.size && compare_keys(self, entry.key, low) < (i > 0)) ||
            (high.size && compare_keys(self, entry.key, high) >= 0))
            return false;
        low = entry.key;
    }
    return true;
}

static sg_status visit_leaf_node(walk *self, const node *entry, sg_error *err)
{
    sg_bytes value = entry->rest;
    if (entry->header.flags)
        SG_TRY(read_big_value(self, number_in(entry->rest, 0), entry->header.value_size, &value, err));
    return in_free_tree(self) ? claim_free_pages(self, entry->key, value, err)
                              : self->visit(self->context, entry->key, value, err);
}

static sg_status walk_page(walk *self, uint64_t number, size_t level, sg_bytes low, sg_bytes high,
                           sg_error *err)
{
    uint8_t *buffer = self->levels + level * self->page_size;
    SG_TRY(claim(self, number, err));
    SG_TRY(read_at(self->fd, number * self->page_size, buffer, self->page_size, err));
    sg_bytes page = {buffer, self->page_size};
    bool leaf = level + 1 == self->tree->depth;
    size_t n_nodes = check_layout(page, number, leaf);
    if (n_nodes < (leaf || in_free_tree(self) ? 1U : 2U))
        return fail_page(number, "is malformed", err);
    if (!check_keys(self, page, n_nodes, leaf, low, high))
        return fail_page(number, "has a key out of place", err);
    for (size_t i = 0; i < n_nodes; i++) {
        node entry, next = {.key = high};
        read_node(page, node_offset(page, i), leaf, &entry);
        if (leaf) {
            SG_TRY(visit_leaf_node(self, &entry, err));
            continue;
        }
        if (i + 1 < n_nodes)
            read_node(page, node_offset(page, i + 1), leaf, &next);
        uint64_t child = entry.header.value_size | (uint64_t)entry.header.flags << 32;
        SG_TRY(walk_page(self, child, level + 1, i ? entry.key : low, next.key, err));
    }
    return SG_OK;
}

static sg_status walk_tree(walk *self, const sg_page_tree *tree, sg_error *err)
{
    self->tree = tree;
    if (tree->depth > MAX_DEPTH || (tree->depth == 0) != (tree->root == NO_PAGE))
        return sg_fail(err, SG_ECORRUPT, "the data file's header has a wrong depth");
    return tree->depth ? walk_page(self, tree->root, 0, (sg_bytes){0}, (sg_bytes){0}, err) : SG_OK;
}

static sg_status walk_file(walk *self, sg_error *err)
{
    SG_TRY(walk_tree(self, &self->root->free, err));
    /* LMDB does not write pages that a transaction both takes and frees, so the file may end before those. */
    for (uint64_t number = self->n_file_pages; number <= self->root->last_page; number++)
        if (!self->claimed[number])
            return sg_fail(err, SG_ECORRUPT, "the data file is cut short");
    return walk_tree(self, &self->root->main, err);
}

sg_status sg_pages_walk(int fd, const sg_page_root *root, sg_record_visitor *visit, void *context,
                        sg_error *err)
{
    struct stat info;
    if (fstat(fd, &info))
        return sg_fail_errno(err, "cannot read the data file");
    walk self = {fd, root, .page_size = root->free.page_size, .visit = visit, .context = context};
    self.n_file_pages = (uint64_t)info.st_size / self.page_size;
    if (root->last_page > self.n_file_pages + (uint64_t)info.st_size / sizeof(uint64_t))
        return sg_fail(err, SG_ECORRUPT, "the data file is cut short");
    self.claimed = calloc(root->last_page + 1, 1);
    self.levels = malloc(MAX_DEPTH * self.page_size);
    sg_status rc = self.claimed && self.levels ? walk_file(&self, err) : sg_fail_memory(err);
    free(self.claimed);
    free(self.levels);
    sg_buf_release(&self.big_value);
    return rc;
}
