/* The input is a store's data file. If its pages pass, LMDB must be able to read and change it. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "coordinator/store/check_pages.h"
#include "coordinator/store/database.h"
#include "tests/fuzz/fuzz.h"

/* Goes on after a bad record, which would otherwise hide the pages behind it. */
static sg_status audit_leniently(void *audit, sg_bytes key, sg_bytes value, sg_error *err)
{
    sg_audit_record(audit, key, value, err);
    return SG_OK;
}

static bool pages_pass(int fd)
{
    sg_page_root root;
    sg_error err;
    return sg_pages_root(fd, &root, &err) == SG_OK && root.transaction < INT64_MAX - 2 &&
           sg_pages_walk(fd, &root, audit_leniently, &(sg_audit){0}, &err) == SG_OK;
}

static void use_through_lmdb(int fd)
{
    static const uint8_t zeros[5000];
    sg_database database = {.mode = SG_DATABASE_DRAFT};
    snprintf(database.path, sizeof database.path, "/proc/self/fd/%d", fd);
    for (size_t round = 0; round < 2; round++) {
        sg_changes changes = {0};
        sg_changes_delete_prefix(&changes, sg_bytes_of_text(round ? "0" : "1"));
        sg_changes_put(&changes, sg_bytes_of_text("05"), (sg_bytes){zeros, round ? sizeof zeros : 1500});
        assert(sg_database_commit(&database, &changes, NULL) == SG_OK);
        sg_changes_release(&changes);
    }
    sg_status rc = sg_database_read(&database, (sg_bytes){0}, SG_KEY_PREFIX, NULL, NULL, NULL);
    assert(rc == SG_OK || rc == SG_ECORRUPT || rc == SG_EVERSION);
    sg_database_close(&database);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("data", MFD_CLOEXEC);
    assert(fd >= 0);
    ssize_t written = write(fd, data, size);
    assert(written == (ssize_t)size);
    if (pages_pass(fd)) {
        use_through_lmdb(fd);
        assert(pages_pass(fd));
    }
    close(fd);
    return 0;
}
