// What a profile says of a piece of IR.
#ifndef HONE_PROFILE_PROFILE_LABEL_H
#define HONE_PROFILE_PROFILE_LABEL_H

#include "device/engine/engine.h"
#include "ir/ir.h"

typedef LIST(position) position_list;
// A place on each line that was fused into it, in order.
position_list launch_sources(job *j, const ir_node *launch);
// Its line of the source, cut short if it is very long.
const char *quoted_line(job *j, position at);

// These give the name and the source lines, in the job's memory. The name is empty where no function of the user's
// holds the code, and the profile then takes that of the call.
engine_label launch_label(job *j, const ir_node *launch);
engine_label function_label(job *j, const ir_function *function);

#endif
