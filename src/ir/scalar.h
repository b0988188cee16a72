// Scalar types and operations: the one table that the checker, folding, the interpreter, emitters and prover share.
#ifndef HONE_IR_SCALAR_H
#define HONE_IR_SCALAR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

typedef enum ir_type {
  IR_BOOL,
  IR_I8,
  IR_I16,
  IR_I32,
  IR_I64,
  IR_U8,
  IR_U16,
  IR_U32,
  IR_U64,
  IR_F32,
  IR_F64,
  IR_F16,
  IR_BF16,
  IR_TYPE_COUNT
} ir_type;

const char *ir_type_name(ir_type type);
// Bytes in memory; a bool is one byte that holds 0 or 1.
static inline int ir_type_size(ir_type type) { return "\1\1\2\4\10\1\2\4\10\4\10\2\2"[type]; }
static inline bool ir_is_float(ir_type type) { return type >= IR_F32; }
// Half floats are only stored, chosen and converted: the builder computes in f32, and rounds.
static inline bool ir_is_half(ir_type type) { return type >= IR_F16; }
static inline bool ir_is_signed(ir_type type) { return type >= IR_I8 && type <= IR_I64; }
static inline bool ir_is_integer(ir_type type) { return type >= IR_I8 && type <= IR_U64; }
static inline ir_type ir_unsigned(ir_type type) { return ir_is_signed(type) ? type + (IR_U8 - IR_I8) : type; }
// The unsigned integer of a float's size.
static inline ir_type ir_bits_type(ir_type type) {
  return ir_is_half(type) ? IR_U16 : type == IR_F32 ? IR_U32 : IR_U64;
}

// A scalar of a known type. Signed integers are sign-extended and all else is zero-extended, so two words of one
// type hold the same bits exactly when their `u` are equal.
typedef union ir_word {
  uint64_t u;
  int64_t i;
  float f32;
  double f64;
} ir_word;

ir_word ir_word_of_bits(ir_type type, uint64_t bits); // keeps the type's low bits
ir_word ir_word_of_float(ir_type type, double value);
double ir_word_float(ir_type type, ir_word word);
ir_word ir_word_load(ir_type type, const void *array, int64_t index);
void ir_word_store(ir_type type, void *array, int64_t index, ir_word word);
ir_word ir_word_lowest(ir_type type); // -Infinity for floats
ir_word ir_word_highest(ir_type type);
void ir_word_format(char out[NUMBER_TEXT], ir_type type, ir_word word); // as JSON

// The operand types that an operation takes.
enum { IR_BOOLS = 1, IR_INTEGERS = 2, IR_FLOATS = 4, IR_NUMBERS = 6, IR_BITS = 3, IR_ANY = 7 };

// X(op, name, arity, operand types, cost). A name that starts with a letter is the function's name in the language.
// Every one is pure and total, with the language's meaning; integer division by zero gives 0, and a CHECK before it
// reports it. Operands have one type, which is the result's, but: EQ, NE, LT, LE and ISNAN give a bool; SELECT's first
// operand is a bool; CAST (to bool: `!= 0`) and BITCAST (equal sizes) name their result's type. A shift's count has
// been cast to the type of its left side. REM of floats is fmod. ROUND takes halves to even, and TF32 rounds an f32 to
// ten bits of fraction in the same way. MIN and MAX give NaN if either operand is one, and otherwise order -0 below +0.
#define IR_SCALAR_OPS(X)                                                                                               \
  X(ADD, "+", 2, IR_NUMBERS, 1)                                                                                        \
  X(SUB, "-", 2, IR_NUMBERS, 1)                                                                                        \
  X(MUL, "*", 2, IR_NUMBERS, 1)                                                                                        \
  X(DIV, "/", 2, IR_NUMBERS, 8)                                                                                        \
  X(REM, "%", 2, IR_NUMBERS, 8)                                                                                        \
  X(MOD, "mod", 2, IR_NUMBERS, 8)                                                                                      \
  X(CDIV, "cdiv", 2, IR_INTEGERS, 8)                                                                                   \
  X(NEG, "-", 1, IR_NUMBERS, 1)                                                                                        \
  X(AND, "&", 2, IR_BITS, 1)                                                                                           \
  X(OR, "|", 2, IR_BITS, 1)                                                                                            \
  X(XOR, "^", 2, IR_BITS, 1)                                                                                           \
  X(NOT, "~", 1, IR_BITS, 1)                                                                                           \
  X(SHL, "<<", 2, IR_INTEGERS, 1)                                                                                      \
  X(SHR, ">>", 2, IR_INTEGERS, 1)                                                                                      \
  X(EQ, "==", 2, IR_ANY, 1)                                                                                            \
  X(NE, "!=", 2, IR_ANY, 1)                                                                                            \
  X(LT, "<", 2, IR_ANY, 1)                                                                                             \
  X(LE, "<=", 2, IR_ANY, 1)                                                                                            \
  X(SELECT, "select", 3, IR_ANY, 1)                                                                                    \
  X(CAST, "(cast)", 1, IR_ANY, 1)                                                                                      \
  X(BITCAST, "(bitcast)", 1, IR_NUMBERS, 1)                                                                            \
  X(MIN, "min", 2, IR_ANY, 1)                                                                                          \
  X(MAX, "max", 2, IR_ANY, 1)                                                                                          \
  X(ABS, "abs", 1, IR_NUMBERS, 1)                                                                                      \
  X(POPCOUNT, "popcount", 1, IR_INTEGERS, 2)                                                                           \
  X(CLZ, "clz", 1, IR_INTEGERS, 2)                                                                                     \
  X(ISNAN, "isnan", 1, IR_FLOATS, 1)                                                                                   \
  X(FMA, "fma", 3, IR_FLOATS, 1)                                                                                       \
  X(FLOOR, "floor", 1, IR_FLOATS, 1)                                                                                   \
  X(CEIL, "ceil", 1, IR_FLOATS, 1)                                                                                     \
  X(ROUND, "round", 1, IR_FLOATS, 1)                                                                                   \
  X(TF32, "(tf32)", 1, IR_FLOATS, 2)                                                                                   \
  X(SQRT, "sqrt", 1, IR_FLOATS, 8)                                                                                     \
  X(RSQRT, "rsqrt", 1, IR_FLOATS, 8)                                                                                   \
  X(EXP, "exp", 1, IR_FLOATS, 12)                                                                                      \
  X(LOG, "log", 1, IR_FLOATS, 16)                                                                                      \
  X(POW, "pow", 2, IR_FLOATS, 40)                                                                                      \
  X(SIN, "sin", 1, IR_FLOATS, 20)                                                                                      \
  X(COS, "cos", 1, IR_FLOATS, 20)                                                                                      \
  X(TAN, "tan", 1, IR_FLOATS, 24)                                                                                      \
  X(TANH, "tanh", 1, IR_FLOATS, 20)                                                                                    \
  X(ATAN2, "atan2", 2, IR_FLOATS, 30)                                                                                  \
  X(ERF, "erf", 1, IR_FLOATS, 24)

// X(op, name). ir.h gives the operands, regions and results of each.
#define IR_OTHER_OPS(X)                                                                                                \
  X(CONST, "const")                                                                                                    \
  X(IF, "if")                                                                                                          \
  X(FOR, "for")                                                                                                        \
  X(WHILE, "while")                                                                                                    \
  X(CHECK, "check")                                                                                                    \
  X(PRINT, "print")                                                                                                    \
  X(EMPTY, "empty")                                                                                                    \
  X(LITERAL, "literal")                                                                                                \
  X(RESHAPE, "reshape")                                                                                                \
  X(INDEX, "index")                                                                                                    \
  X(UPDATE, "update")                                                                                                  \
  X(TABULATE, "tabulate")                                                                                              \
  X(PUT, "put")                                                                                                        \
  X(REDUCE, "reduce")                                                                                                  \
  X(SCAN, "scan")                                                                                                      \
  X(FILTER, "filter")                                                                                                  \
  X(HISTOGRAM, "histogram")                                                                                            \
  X(SCATTER, "scatter")                                                                                                \
  X(SORT, "sort")                                                                                                      \
  X(ARGSORT, "argsort")                                                                                                \
  X(ROUTINE, "routine")                                                                                                \
  X(LAUNCH, "launch")                                                                                                  \
  X(COUNTERS, "counters")                                                                                              \
  X(SHARED, "shared")                                                                                                  \
  X(TAKE, "take")                                                                                                      \
  X(GIVE, "give")                                                                                                      \
  X(LOCAL, "local")                                                                                                    \
  X(LOAD, "load")                                                                                                      \
  X(STORE, "store")                                                                                                    \
  X(ATOMIC, "atomic")                                                                                                  \
  X(BARRIER, "barrier")                                                                                                \
  X(FENCE, "fence")                                                                                                    \
  X(SHUFFLE, "shuffle")                                                                                                \
  X(BALLOT, "ballot")                                                                                                  \
  X(SUBGROUP_SIZE, "subgroup_size")                                                                                    \
  X(GUARD, "guard")                                                                                                    \
  X(VOTE, "vote")                                                                                                      \
  X(EXIT, "exit")                                                                                                      \
  X(COLLECTIVE, "collective")                                                                                          \
  X(INSTRUCTION, "instruction")                                                                                        \
  X(CALL, "call")                                                                                                      \
  X(RAW, "raw")

#define IR_SCALAR_ENUM(op, name, arity, types, cost) IR_##op,
#define IR_OTHER_ENUM(op, name) IR_##op,
typedef enum ir_op { IR_SCALAR_OPS(IR_SCALAR_ENUM) IR_OTHER_OPS(IR_OTHER_ENUM) IR_OP_COUNT } ir_op;
#undef IR_SCALAR_ENUM
#undef IR_OTHER_ENUM

typedef struct ir_op_info {
  const char *name;
  int arity, types, cost; // 0 unless the operation is a scalar one
} ir_op_info;

extern const ir_op_info ir_ops[IR_OP_COUNT];

static inline bool ir_is_scalar_op(ir_op op) { return op < IR_CONST; }
bool ir_op_takes(ir_op op, ir_type type);

// Adds a float to the unevaluated sum `*high + *low`, which keeps what rounding would lose; `*high` is the nearest
// float.
void ir_add_double_word(ir_type type, ir_word *high, ir_word *low, ir_word term);

// The meaning of a scalar operation. `operand` is the type of its last operand.
ir_word ir_eval(ir_op op, ir_type result, ir_type operand, const ir_word *args);

#endif
