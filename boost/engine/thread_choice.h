/* How many threads make short rounds fastest. That depends on how far apart the cores are, which in a virtual
 * machine changes from minute to minute. Any number gives the same bits, so an engine now and then times a
 * few rounds on half or twice as many. */
#ifndef SG_BOOST_ENGINE_THREAD_CHOICE_H
#define SG_BOOST_ENGINE_THREAD_CHOICE_H

#include <stdbool.h>
#include <stdint.h>

/* Starts as {0}. */
typedef struct {
    int n_halvings, n_tried_halvings; /* They differ during a try. */
    bool tries_more;                  /* The direction of the next try, where both are open. */
    uint32_t n_rounds, n_pauses;      /* Since the last change of threads; tries in a row that did not pay. */
    uint64_t ended_us;                /* When the last round did. */
    uint64_t least_us, usual_us;      /* The shortest of the last few rounds, and the same before the try. */
} sg_thread_choice;

/* Notes that a round has ended, and returns the threads for the next, from 1 to `most`. */
int sg_choose_threads(sg_thread_choice *choice, int most, uint64_t now_us);

#endif
