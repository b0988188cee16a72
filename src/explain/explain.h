// What a function will run on a device, and why not something faster. It needs no such device.
#ifndef HONE_EXPLAIN_EXPLAIN_H
#define HONE_EXPLAIN_EXPLAIN_H

#include "base/text.h"
#include "opt/opt.h"

typedef enum step_kind { STEP_KERNEL, STEP_LOOP, STEP_BRANCH, STEP_COPY, STEP_WAIT, STEP_KINDS } step_kind;

typedef struct finding {
  position at;
  const char *text;
} finding;
typedef LIST(finding) findings;

// The steps inside a loop or a branch follow it, one deeper.
typedef struct outline_step {
  step_kind kind;
  int depth;
  position at;
  const char *schedule; // of a kernel
  const char *text;
  findings sources, checks, copies; // of a kernel; the text of a source is its line
} outline_step;

typedef struct outline {
  const char *function, *device;
  ir_values parameters;
  const ir_word *words; // of the parameters
  LIST(outline_step) steps;
  findings remarks, warnings;
} outline;

// Gives each integer parameter that is not `known` a typical value.
void explain_typical_sizes(const ir_function *function, const bool *known, ir_word *words);
// The plan for parameters with these words. The caller fills in the names of the function and the device.
outline explain_outline(job *j, const ir_function *function, const ir_word *words, const opt_target *target);

void explain_write_text(text *out, const outline *o);
void explain_write_json(text *out, const outline *o);
// The schedules in order on one line, as `// plan:` states them.
void explain_write_plan(text *out, const outline *o);

#endif
