// What the parts of the program generator share: the variables in scope, and templates that call each other.
#ifndef HONE_TESTS_SUPPORT_RANDOM_WRITER_H
#define HONE_TESTS_SUPPORT_RANDOM_WRITER_H

#include "ir/scalar.h"
#include "support/random_program.h"

// An element type is an ir_type, or the program's struct `Pair { a, b }`.
enum { PAIR = IR_TYPE_COUNT };

typedef struct size {
  const char *name; // of an i64 variable, or a literal
  int64_t most;
} size;

// A scalar has rank 0.
typedef struct shape {
  int rank;
  const size *sizes[2];
} shape;

typedef struct variable {
  const char *name;
  int type;
  shape shape;
  bool is_var;
  const size *below; // set if it is an index of this size
} variable;

// What a block changes, and what is put back at its end.
typedef struct scope {
  int variable_count, size_count;
  int first_visible;
  int first_own; // the variables before this one are captured
  int64_t turns; // how often the code here may run
  int depth;     // how much deeper expressions may nest
  int indent;
  bool in_loop, in_kernel, on_host;
  const variable *result; // what a `return` gives; NULL where there can be none
} scope;

enum { MOST_NAMES = 512 };

typedef struct writer {
  job *job;
  text *out, kernels;
  uint64_t state;
  bool exact;
  int names;
  int fields[2];
  variable *variables[MOST_NAMES];
  const size *sizes[MOST_NAMES];
  scope scope;
} writer;

// random_writer.c
int pick(writer *w, int count);
bool chance(writer *w, int percent);
#define PICK(w, ...)                                                                                                   \
  ((const char *const[]){__VA_ARGS__})[pick(w, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]
// Writes a template, in which these take arguments:
//   $s a string     $d an int        $t a type's name   $z a shape's sizes
//   $e a type: a random scalar       $a a type and a shape: a random value of them
// and a newline is followed by the indent. At most one argument may draw random numbers, as C leaves their order open.
void put(writer *w, const char *template, ...);
const char *type_name(int type);
int any_scalar_type(writer *w);
int any_integer_type(writer *w);
int any_type(writer *w);
static inline bool is_integer(int type) { return type != PAIR && ir_is_integer((ir_type)type); }
static inline bool is_float(int type) { return type != PAIR && ir_is_float((ir_type)type); }
static inline shape line(const size *length) { return (shape){1, {length}}; }
#define SCALAR ((shape){0})
int64_t most_elements(shape s);
bool affordable(const writer *w, int64_t elements);
// Of a rank from 1 to `most_rank`, and affordable here.
shape any_shape(writer *w, int most_rank);
const size *any_size(writer *w);
const char *new_name(writer *w, const char *prefix);
const size *add_size(writer *w, const char *name, int64_t most);
variable *add_variable(writer *w, const char *name, int type, shape s);
// A random variable for which `fits` holds, or NULL.
const variable *find_variable(writer *w, bool (*fits)(const variable *v, const variable *wanted), variable wanted,
                              bool own);
// Enters a lambda that runs this often for each run of the code around it. Assign the result to `w->scope` to leave.
scope enter_lambda(writer *w, int64_t turns);

// random_expression.c
void put_literal(writer *w, int type);
void put_value(writer *w, int type, shape s);
// A valid index, if the size is not 0.
void put_index(writer *w, const size *of);
void put_operator(writer *w, int type, bool with_start);
// The body of a lambda whose parameters are in scope.
void put_body(writer *w, int type, shape s);

// random_statement.c
void put_statements(writer *w, int count);
void put_launch(writer *w);

// random_pattern.c
void put_pattern(writer *w);

#endif
