/* What the scheduler of histograms hands to the threads. A histogram has each tile's planes side by side. */
#ifndef SG_BOOST_HISTOGRAMS_TASKS_H
#define SG_BOOST_HISTOGRAMS_TASKS_H

#include <pthread.h>

#include "boost/histograms/build.h"

enum { SG_LIST_ROWS = 4096 };
#define SG_NOT_SEARCHED SIZE_MAX

typedef struct {
    uint32_t node;
    size_t place;
    uint64_t n_rows;
    sg_pair *histogram; /* NULL if a thread's scratch will do. */
    bool keep;          /* For its children's sake. */
    bool hold;          /* For a request about its bins. */
} sg_target_node;

/* A node that is built from its rows and, if their parent's histogram is at hand, its sibling. */
typedef struct {
    sg_target_node built, derived;
    sg_pair *parent;
} sg_sibling_unit;

typedef struct {
    const sg_sibling_unit *unit;
    uint32_t tile, piece, n_pieces;
    /* Only those of piece 0 are used. */
    pthread_mutex_t lock;
    uint32_t n_pieces_done;
} sg_histogram_task;

typedef struct {
    sg_pair *built, *derived; /* A tile and a section, in all planes. */
    sg_pair *totals;          /* Of both nodes. */
    uint32_t *rows;           /* SG_LIST_ROWS + SG_ROW_LOOKAHEAD. */
} sg_histogram_scratch;

typedef struct {
    const sg_bin_matrix *matrix;
    sg_cpu_level cpu;
    const sg_histogram_request *request;
    sg_histogram_task *tasks;
    sg_histogram_scratch *scratch; /* By thread. */
} sg_histogram_work;

/* Its context is an sg_histogram_work. */
sg_parallel_task sg_run_histogram_task;

#endif
