/* The linker puts these in place of the real functions in statgrove_with_bugs, and in no other program.
 * SG_PLANTED_BUG chooses one, for test_planted_bugs.py to find. */
#include <stdlib.h>
#include <string.h>

#include "coordinator/group/state.h"

static bool is_planted(const char *bug)
{
    const char *chosen = getenv("SG_PLANTED_BUG");
    return chosen && strcmp(chosen, bug) == 0;
}

__typeof__(sg_group_standbys_have) __real_sg_group_standbys_have, __wrap_sg_group_standbys_have;
__typeof__(sg_group_is_up_to_date) __real_sg_group_is_up_to_date, __wrap_sg_group_is_up_to_date;

bool __wrap_sg_group_standbys_have(const sg_group *group, uint64_t batch)
{
    return is_planted("early_acknowledgement") || __real_sg_group_standbys_have(group, batch);
}

bool __wrap_sg_group_is_up_to_date(const sg_group *group)
{
    return is_planted("stale_leader") || __real_sg_group_is_up_to_date(group);
}
