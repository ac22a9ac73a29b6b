#include "tests/support/test.h"

#include "common/base/hash.h"
#include "common/stats/hash_index.h"

enum { N_THINGS = 200000 };

/* One in 256 crowds at the very end, so that runs go round it; and the top halves of many hashes are equal.
 */
static uint64_t hash_of(uint64_t seed, uint32_t number)
{
    uint64_t hash = sg_draw(seed, number / 2);
    return number % 256 ? hash : hash | (uint64_t)0xfffff << 44;
}

static bool find(const sg_hash_index *index, uint64_t seed, uint32_t number, sg_index_place *place)
{
    uint64_t hash = hash_of(seed, number);
    *place = sg_index_home(index, hash);
    uint32_t found;
    while ((found = sg_index_probe(place, hash)) && found != number)
        place->at++;
    return found;
}

START_TEST(things_are_added_found_and_removed_while_it_grows)
{
    uint64_t seed = (uint64_t)_i;
    sg_hash_index index = {0};
    sg_index_place place;
    uint32_t count = 0, n_wrong = 0, n_while_growing = 0;
    for (uint64_t turn = 0; count < N_THINGS; turn++) {
        uint64_t draw = sg_draw(~seed, turn);
        uint32_t n_more = (uint32_t)(draw % (draw % 97 ? 100 : 5000));
        ck_assert(sg_index_reserve(&index, count, n_more));
        n_while_growing += index.arrays[1].entries != NULL;
        for (; n_more; n_more--) {
            n_wrong += find(&index, seed, ++count, &place);
            sg_index_put(place, hash_of(seed, count), count);
        }
        for (uint64_t n_less = (draw >> 32) % 20; n_less && count; n_less--) {
            n_wrong += !find(&index, seed, count--, &place);
            sg_index_remove(place);
        }
        for (uint32_t number = count; number && count - number < 5000; number -= SG_MIN(number, 61))
            n_wrong += !find(&index, seed, number, &place);
    }
    for (uint32_t number = 1; number < count + 1000; number++)
        n_wrong += find(&index, seed, number, &place) != (number <= count);
    ck_assert_uint_eq(n_wrong, 0);
    ck_assert_uint_gt(n_while_growing, 100);
    sg_index_release(&index);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, things_are_added_found_and_removed_while_it_grows, 0, 4);
}
