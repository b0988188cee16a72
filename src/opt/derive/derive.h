// Automatic differentiation, in forward and reverse mode. The front end traces a function into a region, and gets back
// ordinary IR, which the interpreter, the checker and the optimiser then treat as any other.
#ifndef HONE_OPT_DERIVE_DERIVE_H
#define HONE_OPT_DERIVE_DERIVE_H

#include "ir/build.h"

// What a CALL stands for: a function that is not differentiated by looking inside it. Each of these builds at the
// builder's place. A list of derivatives has one for each argument or result, and NULL for a constant.
typedef struct derive_rule derive_rule;
struct derive_rule {
  // If `is_quiet`, it has run before, and must not print again.
  ir_values (*value)(const derive_rule *rule, ir_builder *b, ir_values args, bool is_quiet);
  ir_values (*forward)(const derive_rule *rule, ir_builder *b, ir_values args, ir_values results, ir_values tangents);
  // `wanted` has those of `args` that vary, and NULL for the others.
  ir_values (*reverse)(const derive_rule *rule, ir_builder *b, ir_values args, ir_values results, ir_values cotangents,
                       ir_values wanted);
};

// A CALL, to which the caller adds the results. The rule must last until the outermost derivative is built.
ir_node *derive_call(ir_builder *b, const derive_rule *rule, ir_values args);
// Equal to `value`, but with the derivative of `proxy`, or as a constant if that is NULL.
ir_value *derive_as(ir_builder *b, ir_value *value, ir_value *proxy);
// A zero of this type, or an array of them.
ir_value *derive_zeros(ir_builder *b, ir_type type, ir_values sizes);

// `traced` is a closed branch of the builder's region that no node owns. Its first parameters are the variables. In
// forward mode as many tangents follow them, and in reverse mode it yields a cotangent for each result, after the
// results.
typedef struct derive_request {
  const ir_region *traced;
  ir_values args; // for its parameters
  bool is_reverse;
  bool is_nested; // the outcome will be differentiated in its turn, so CALLs stay in it
} derive_request;

// The results, and then their tangents or the variables' cotangents.
ir_values derive(ir_builder *b, const derive_request *request);
// Only refuses what cannot be differentiated.
void derive_check(ir_builder *b, const derive_request *request);

#endif
