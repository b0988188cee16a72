// Lets the optimiser decide a condition on sizes by the arguments of one call, and build only the side that is taken.
// Each answer becomes part of a guard, which says for what other arguments the outcome is right too.
#ifndef HONE_IR_ORACLE_H
#define HONE_IR_ORACLE_H

#include "ir/build.h"

typedef struct ir_oracle ir_oracle;

// `args` has a word for each of the function's parameters; only those of integers are read.
ir_oracle *ir_oracle_new(job *j, const ir_function *function, const ir_word *args);

// A constant, if the builder has an oracle and the bool follows from integer parameters alone; else the bool itself.
ir_value *ir_decide(ir_builder *b, ir_value *condition);

// The same for an integer, whose value then becomes a part of the guard.
ir_value *ir_decide_integer(ir_builder *b, ir_value *integer);

// A function of scalar operations with as many parameters, which yields whether all answers hold. It ends the oracle.
const ir_function *ir_oracle_guard(ir_oracle *oracle);
// Whether that holds for other arguments. `words` has room for the guard's values, and starts with theirs.
bool ir_guard_holds(const ir_function *guard, ir_word *words);

#endif
