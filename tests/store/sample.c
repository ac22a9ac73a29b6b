#include "tests/store/sample.h"

#include "common/base/file.h"

enum { KEYS_PER_PREFIX = 100 };

sg_store *open_store(const char *name)
{
    sg_store *store;
    assert_ok(sg_store_open(test_path(name), &store, &test_error));
    return store;
}

/* Keys of many lengths, so that trees grow deep. */
static sg_buf key_of(size_t index)
{
    sg_buf key = {0};
    sg_buf_printf(&key, "%02zu/%02zu%*s", index / KEYS_PER_PREFIX, index % KEYS_PER_PREFIX,
                  (int)(index * 37 % 300), "");
    return key;
}

static sg_buf value_of(uint64_t seed, size_t size)
{
    sg_buf value = {0};
    uint8_t *bytes = sg_buf_extend(&value, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)sg_draw(seed, i);
    return value;
}

sg_changes sample_next(sample *expected, size_t n_changes)
{
    sg_changes changes = {0};
    for (size_t i = 0; i < n_changes; i++) {
        size_t index = random_below(&expected->random, N_SAMPLE_KEYS),
               roll = random_below(&expected->random, 200);
        sg_buf key = key_of(index);
        if (roll == 0) {
            sg_changes_delete_prefix(&changes, (sg_bytes){key.data, 3});
            memset(&expected->values[index - index % KEYS_PER_PREFIX], 0,
                   KEYS_PER_PREFIX * sizeof *expected->values);
        } else if (roll < 30) {
            sg_changes_delete(&changes, sg_buf_bytes(&key));
            expected->values[index].seed = 0;
        } else {
            expected->values[index].seed = random_bits(&expected->random) | 1;
            expected->values[index].size = random_below(&expected->random, roll < 40 ? 20000 : 300);
            sg_buf value = value_of(expected->values[index].seed, expected->values[index].size);
            sg_changes_put_buf(&changes, sg_buf_bytes(&key), &value);
        }
        sg_buf_release(&key);
    }
    expected->ticket++;
    return changes;
}

void sample_submit(sample *expected, sg_store *store, size_t n_changes)
{
    sg_changes changes = sample_next(expected, n_changes);
    assert_ok(sg_store_submit(store, &changes, expected->ticket, &test_error));
}

void sample_build(sample *expected, const char *name, size_t n_commits)
{
    sg_store *store = open_store(name);
    for (size_t i = 0; i < n_commits; i++) {
        sample_submit(expected, store, i ? 20 : 600);
        assert_ok(sg_store_sync(store, &test_error));
    }
    sg_store_close(store);
}

typedef struct {
    const sample *expected;
    size_t index;
} comparison;

static bool skip_absent(comparison *at)
{
    while (at->index < N_SAMPLE_KEYS && !at->expected->values[at->index].seed)
        at->index++;
    return at->index < N_SAMPLE_KEYS;
}

static sg_status compare_record(void *context, sg_bytes key, sg_bytes value, sg_error *err)
{
    comparison *at = context;
    if (!skip_absent(at))
        return sg_fail(err, SG_EINVAL, "an extra record");
    sg_buf want_key = key_of(at->index);
    sg_buf want = value_of(at->expected->values[at->index].seed, at->expected->values[at->index].size);
    bool same =
        !sg_bytes_compare(key, sg_buf_bytes(&want_key)) && !sg_bytes_compare(value, sg_buf_bytes(&want));
    sg_buf_release(&want_key);
    sg_buf_release(&want);
    at->index++;
    return same ? SG_OK : sg_fail(err, SG_EINVAL, "a wrong record");
}

bool sample_matches(const sample *expected, sg_store *store)
{
    comparison at = {expected};
    return sg_store_scan(store, (sg_bytes){0}, compare_record, &at, &test_error) == SG_OK &&
           !skip_absent(&at);
}

sg_buf read_whole(const char *name)
{
    sg_buf bytes = {0};
    assert_ok(sg_file_read(test_path(name), SIZE_MAX, &bytes, &test_error));
    return bytes;
}

/* Without the syncs of sg_file_write, which hundreds of trials would wait for. */
void write_whole(const char *name, sg_bytes bytes)
{
    FILE *stream = fopen(test_path(name), "wb");
    ck_assert_ptr_nonnull(stream);
    ck_assert(!bytes.size || fwrite(bytes.data, bytes.size, 1, stream));
    fclose(stream);
}
