/* Alternates a pause on the chosen threads with a short try of others. */
#include "boost/engine/thread_choice.h"

#include "common/base/memory.h"

enum {
    TIMED_ROUNDS = 3, /* A try has one more, in which the caches fill. */
    FIRST_PAUSE = 8,  /* In rounds. It doubles with each try that does not pay. */
    MOST_DOUBLINGS = 4,
    LONG_ROUND_US = 5000, /* In such a round, waiting for threads plays no part. */
};

#define FASTER 0.9

static int halved(int n_threads, int n_halvings)
{
    return SG_MAX(n_threads >> n_halvings, 1);
}

static void start_try(sg_thread_choice *choice, int most)
{
    bool may_halve = halved(most, choice->n_halvings) > 1 && choice->least_us < LONG_ROUND_US;
    bool doubles = choice->n_halvings && (choice->tries_more || !may_halve);
    choice->n_tried_halvings = choice->n_halvings + (doubles ? -1 : may_halve);
    choice->usual_us = choice->least_us;
    choice->tries_more = doubles;
}

static void end_try(sg_thread_choice *choice)
{
    bool has_paid = (double)choice->least_us < FASTER * (double)choice->usual_us;
    choice->n_halvings = choice->n_tried_halvings = has_paid ? choice->n_tried_halvings : choice->n_halvings;
    choice->n_pauses = has_paid ? 0 : SG_MIN(choice->n_pauses + 1, MOST_DOUBLINGS);
    choice->tries_more ^= !has_paid;
}

int sg_choose_threads(sg_thread_choice *choice, int most, uint64_t now_us)
{
    bool is_trying = choice->n_tried_halvings != choice->n_halvings;
    uint32_t n_due = is_trying ? TIMED_ROUNDS + 1 : (uint32_t)FIRST_PAUSE << choice->n_pauses;
    uint64_t round_us = now_us - choice->ended_us;
    choice->ended_us = now_us;
    choice->least_us =
        choice->n_rounds++ + TIMED_ROUNDS > n_due ? SG_MIN(choice->least_us, round_us) : round_us;
    if (choice->n_rounds == n_due) {
        choice->n_rounds = 0;
        if (is_trying)
            end_try(choice);
        else
            start_try(choice, most);
    }
    return halved(most, choice->n_tried_halvings);
}
