/* The features by which a model can tell single rows apart, and so learn their noise. */
#ifndef SG_BOOST_TRAINER_DOUBTFUL_FEATURES_H
#define SG_BOOST_TRAINER_DOUBTFUL_FEATURES_H

#include "boost/trainer/state.h"

enum { SG_MOST_DOUBTFUL = 3 }; /* That tuning tries to do without. */

bool sg_has_many_levels(const sg_feature *feature);
/* One of them, by place from 0: first numbers that look like ids, then categories by falling number of
 * levels. NULL past the last. */
const sg_feature *sg_doubtful_feature(const sg_trainer *trainer, size_t place);
/* Whether it has about one whole number for each row, with few gaps. */
bool sg_numbers_rows(const sg_trainer *trainer, const sg_feature *feature);
/* Before there is a set-up: marks, by feature, the first few that look like ids. False if none does. */
bool sg_mark_ids(const sg_trainer *trainer, bool *marks);

#endif
