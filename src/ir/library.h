// How the optimiser calls the schedules in std/internal without knowing the front end, which implements this.
#ifndef HONE_IR_LIBRARY_H
#define HONE_IR_LIBRARY_H

#include "ir/build.h"

typedef enum ir_operand_kind {
  IR_OPERAND_VALUE,    // the one scalar or array in `values`
  IR_OPERAND_ELEMENTS, // the scalars as a tuple, or the arrays as an array of tuples; also with one member, or none
  IR_OPERAND_COMPLEX,  // the real and the imaginary part, both scalars or both arrays
  IR_OPERAND_FUNCTION,
} ir_operand_kind;

typedef struct ir_operand {
  ir_operand_kind kind;
  ir_values values;
  // A function: called at each use with the leaves of its arguments in order (references too), it builds its body at
  // the builder's current place. Hone code sees its scalars as a tuple, or as the one scalar if `bare`.
  ir_values (*call)(void *data, ir_builder *b, ir_values args);
  void *data;
  bool bare;
  const char *name; // if set, that of the parameter that it is for; all of a call's operands have one, or none has
} ir_operand;

typedef ir_values operand_call(void *data, ir_builder *b, ir_values args);

static inline ir_operand value_operand(job *j, ir_value *value) {
  return (ir_operand){.kind = IR_OPERAND_VALUE, .values = ir_join(j, IR_VALUES(value), IR_NONE)};
}

static inline ir_operand elements_operand(ir_values values) {
  return (ir_operand){.kind = IR_OPERAND_ELEMENTS, .values = values};
}

static inline ir_operand function_operand(void *data, operand_call *call, bool bare) {
  return (ir_operand){.kind = IR_OPERAND_FUNCTION, .call = call, .data = data, .bare = bare};
}

static inline ir_operand named_operand(const char *name, ir_operand operand) {
  operand.name = name;
  return operand;
}

// An i64 that std/internal sees as a `const` of this name.
typedef struct ir_constant {
  const char *name;
  int64_t value;
} ir_constant;

typedef struct ir_library {
  // Inlines `function` of std/internal/`file`.hone at the builder's place, and gives the leaves of its result. Its
  // nodes take the builder's position, it makes no CHECKs of its own, and a function operand may call this again.
  ir_values (*call)(struct ir_library *library, ir_builder *b, const char *file, const char *function,
                    const ir_operand *operands, int count);
} ir_library;

#endif
