/* What clients saw of one accumulator and one parameter, and whether it is linearizable. */
#ifndef SG_TESTS_SIM_HISTORY_H
#define SG_TESTS_SIM_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SIM_N_HISTORIES = 4, SIM_MAX_CALLS = 255 };

typedef enum { CALL_ADD, CALL_FLUSH, CALL_READ, CALL_PUT, CALL_GET, N_CALL_KINDS } call_kind;

typedef struct {
    call_kind kind;
    int64_t stamp,
        value; /* What an add, a flush or a put was given, or what a flush, a read or a get gave. */
    bool is_stale;
    uint64_t start, end; /* In one order of all starts and ends. The end is 0 while there is no outcome. */
} call;

/* One client's, each started after the one before had ended. */
typedef struct {
    call calls[SIM_MAX_CALLS];
    size_t count;
} history;

/* Whether each call can be given a moment between its start and its end, such that in that order they are the
 * calls of one server that never fails. A call with no outcome may have taken effect or not. */
bool sim_is_linearizable(const history histories[SIM_N_HISTORIES]);

#endif
