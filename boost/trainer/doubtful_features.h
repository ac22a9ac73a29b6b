/* The features by which a model can tell single rows apart, and so learn their noise. */
#ifndef SG_BOOST_TRAINER_DOUBTFUL_FEATURES_H
#define SG_BOOST_TRAINER_DOUBTFUL_FEATURES_H

#include "boost/trainer/state.h"

bool sg_has_many_levels(const sg_feature *feature);
/* One of them, by place from 0: first numbers that look like ids, then categories by falling number of
 * levels. NULL past the last. */
const sg_feature *sg_doubtful_feature(const sg_trainer *trainer, size_t place);

#endif
