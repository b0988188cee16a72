// Arrays into whose elements a loop only combines values.
#ifndef HONE_OPT_NORMALISE_ACCUMULATORS_H
#define HONE_OPT_NORMALISE_ACCUMULATORS_H

#include "opt/normalise/webs.h"

// The one operation by which it does so, if nothing else reads the array and its terms may be taken apart from it; or
// IR_OP_COUNT.
ir_op accumulating_operator(const survey *all, const web *w);

#endif
