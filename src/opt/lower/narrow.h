// Does a lowered kernel's integer arithmetic in the cheapest form that range analysis allows.
#ifndef HONE_OPT_LOWER_NARROW_H
#define HONE_OPT_LOWER_NARROW_H

#include "analysis/range.h"
#include "opt/opt.h"

// `params` bounds each integer parameter. If `short_indices`, every buffer has fewer than 2^31 elements.
ir_function *narrow_integers(job *j, const ir_function *kernel, const opt_target *target, const interval *params,
                             bool short_indices);

#endif
