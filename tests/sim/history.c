/* The search of Wing and Gong, which remembers the points from which it has failed. */
#include "tests/sim/history.h"

#include <stdlib.h>

#include "coordinator/store/table.h"
#include "tests/support/test.h"

/* It has no padding, since it is hashed. */
typedef struct {
    int64_t n_placed[SIM_N_HISTORIES];
    int64_t stamp, sum, parameter;
} point;

typedef struct {
    point at;
    UT_hash_handle hh;
} dead_end;

/* False if the call could not have had its outcome there. */
static bool place(const call *next, point *at)
{
    bool is_stale = next->stamp != at->stamp;
    bool is_right = next->kind == CALL_PUT                  ? true
                    : next->kind == CALL_GET                ? next->value == at->parameter
                    : next->kind == CALL_READ               ? !is_stale && next->value == at->sum
                    : next->kind == CALL_FLUSH && !is_stale ? !next->is_stale && next->value == at->sum
                                                            : next->is_stale == is_stale;
    if (next->kind == CALL_PUT)
        at->parameter = next->value;
    if (next->kind == CALL_ADD && !is_stale)
        at->sum += next->value;
    if (next->kind == CALL_FLUSH && !is_stale) {
        at->stamp++;
        at->sum = 0;
    }
    return is_right || !next->end;
}

static bool search(const history *histories, point at, dead_end **dead_ends)
{
    uint64_t first_end = UINT64_MAX;
    for (size_t i = 0; i < SIM_N_HISTORIES; i++)
        if ((size_t)at.n_placed[i] < histories[i].count && histories[i].calls[at.n_placed[i]].end)
            first_end = SG_MIN(first_end, histories[i].calls[at.n_placed[i]].end);
    if (first_end == UINT64_MAX)
        return true;
    dead_end *known;
    HASH_FIND(hh, *dead_ends, &at, sizeof at, known);
    if (known)
        return false;
    for (size_t i = 0; i < SIM_N_HISTORIES; i++) {
        point next = at;
        const call *candidate = &histories[i].calls[next.n_placed[i]++];
        if ((size_t)at.n_placed[i] < histories[i].count && candidate->start < first_end &&
            place(candidate, &next) && search(histories, next, dead_ends))
            return true;
    }
    ck_assert((known = malloc(sizeof *known)));
    known->at = at;
    HASH_ADD(hh, *dead_ends, at, sizeof at, known);
    return false;
}

bool sim_is_linearizable(const history histories[SIM_N_HISTORIES])
{
    dead_end *dead_ends = NULL;
    bool is_found = search(histories, (point){0}, &dead_ends);
    dead_end *first = dead_ends;
    HASH_CLEAR(hh, dead_ends);
    for (dead_end *next; first; first = next) {
        next = first->hh.next;
        free(first);
    }
    return is_found;
}
