/* The stages that every training job passes through. */
#ifndef SG_BOOST_PHASE_H
#define SG_BOOST_PHASE_H

typedef enum { SG_PHASE_READING, SG_PHASE_BINNING, SG_PHASE_BOOSTING, SG_PHASE_DONE } sg_phase;

#endif
