// Terms: scalar expressions over unknowns, with the IR's operations and their machine meaning. Equal terms are one
// object, constants fold, and an integer term knows an interval that holds it.
#ifndef HONE_CHECK_TERMS_TERM_H
#define HONE_CHECK_TERMS_TERM_H

#include "ir/ir.h"

// Beside IR_CONST and the scalar operations: an unknown, and an unknown function applied to one more i64.
#define TERM_VARIABLE ((ir_op)IR_OP_COUNT)
#define TERM_AT ((ir_op)(IR_OP_COUNT + 1))
// The type of integers that never wrap. It has + - * / %, comparisons, SELECT and CAST.
#define TERM_WIDE ((ir_type)IR_TYPE_COUNT)

__extension__ typedef __int128 wide_int;
#define TERM_UNBOUNDED ((wide_int)1 << 101)

typedef struct interval {
  wide_int low, high;
} interval;

// Who sees the same value: all of a launch's threads, those of one block, or only one.
typedef enum term_level { LEVEL_HOST, LEVEL_BLOCK, LEVEL_THREAD } term_level;

enum term_flags {
  // These hold for a term if they hold for any part of it.
  TERM_HAS_PLACE = 1,      // one of the pool's `places`
  TERM_HAS_DATA = 2,       // an element of an input, or a float input
  TERM_HAS_OPAQUE = 4,     // an unknown that stands for something that the analysis does not follow
  TERM_HAS_PARTIAL = 8,    // a float operation whose operands may lie outside its domain
  TERM_HAS_BITS = 16,      // something that only bit vectors model exactly
  TERM_HAS_SUM = 256,      // a sum over indices; see all_sizes/sums.h
  TERM_HAS_PRODUCT = 2048, // or a quotient, of integers that are no constants
  TERM_INHERITED = 31 | TERM_HAS_SUM | TERM_HAS_PRODUCT,
  // These describe the term alone.
  TERM_WRAPS = 32,         // the exact result may not fit the type
  TERM_INFINITE = 64,      // read as a real, it may be an infinity
  TERM_NOT_NEGATIVE = 512, // as a real, by the signs of its parts
  TERM_POSITIVE = 1024,    // likewise; it has the flag above too
  TERM_WILD = 128,         // it may be NaN
  // Of an unknown function: it never falls as its last index grows, and is 0 up to the index 0.
  TERM_RISES = 4096,
  TERM_RISES_BY_ONE = 8192, // at most, for each step of that index; it has the flag above too
};

typedef struct term {
  uint8_t op, type;
  uint16_t level : 2, flags : 14;
  int id; // dense in its pool; a term's parts have smaller ones
  union {
    struct term *args[3];
    ir_word word;
  };
  struct term *same_hash;
  struct term *first_user; // found here and not in the table, which spares the cache on long sums
  struct term *image;      // under the substitution whose number is `stamp`
  unsigned stamp;
  unsigned depth : 24, uses : 8; // `uses` stops at 2
  interval range[];              // of an integer or bool
} term;

typedef LIST(term *) term_list;

typedef struct term_pool {
  job *job;
  bool reals;           // floats are real numbers, all of type f64; otherwise they are the machine's
  bool rounds_integers; // among reals too, a conversion of an integer gives the machine's float
  int64_t deadline;     // of clock_now
  int count, limit;
  int64_t monomials; // that normal forms have made: a measure of their work
  term **table;
  int table_size, table_count;
  unsigned stamp;
  term *yes, *no;
  term *places[IR_MAX_RANK]; // the indices in a term that describes every element of an array
} term_pool;

term_pool *term_pool_new(job *j, bool reals, int64_t deadline);
// Ends the job; the text is the reason for a verdict of `unknown`.
_Noreturn void term_give_up(term_pool *p, const char *format, ...) PRINTF_LIKE(2, 3);
void term_check_time(term_pool *p);

static inline bool term_is_const(const term *t) { return t->op == IR_CONST; }
static inline bool term_is_variable(const term *t) { return t->op == TERM_VARIABLE; }
static inline bool term_is_place(const term *t) { return term_is_variable(t) && t->flags & TERM_HAS_PLACE; }
static inline bool term_is_application(const term *t) { return t->op == TERM_AT; }
static inline bool type_is_float(ir_type type) { return ir_is_float(type) && type != TERM_WIDE; }
static inline bool term_is_float(const term *t) { return type_is_float(t->type); }
static inline int term_arity(const term *t) {
  return t->op == TERM_AT ? 2 : t->op == TERM_VARIABLE ? 0 : ir_ops[t->op].arity;
}
// Or a quotient or remainder; of integers, the second of which is no constant.
static inline bool term_is_product(const term *t) {
  return t->op >= IR_MUL && t->op <= IR_CDIV && !term_is_float(t) && !term_is_const(t->args[1]);
}
static inline interval term_range(const term *t) { return t->range[0]; }
interval interval_of_type(ir_type type);
// The interval of the exact result of an integer operation, before it wraps.
interval interval_of_operation(ir_op op, ir_type type, term *const *args);

term *term_const(term_pool *p, ir_type type, ir_word word);
term *term_number(term_pool *p, ir_type type, int64_t value);
term *term_variable(term_pool *p, ir_type type, term_level level, unsigned flags);
term *term_ranged(term_pool *p, ir_type type, term_level level, unsigned flags, interval range);
// A new unknown like `variable`.
term *term_twin(term_pool *p, const term *variable);
term *term_at(term_pool *p, term *function, term *index);
term *term_at_all(term_pool *p, term *function, term *const *indices, int count);
const term *term_function(const term *at);
static inline bool is_input_read(const term *t) { return t->op == TERM_AT && term_function(t)->flags & TERM_HAS_DATA; }
bool term_commutes(ir_op op);
// Makes exactly this term; term_make simplifies first.
term *term_intern(term_pool *p, ir_op op, ir_type type, term *const *args);
term *term_make(term_pool *p, ir_op op, ir_type type, term *const *args);
// rounding.c: the same for an operation of the program, whose `type` still tells f32 from f64.
term *term_of_operation(term_pool *p, ir_op op, ir_type type, term *const *args);

term *term_binary(term_pool *p, ir_op op, term *a, term *b);
term *term_cast(term_pool *p, ir_type type, term *a);
// Without the conversions between integers that keep its value.
term *term_uncast(term *t);
term *term_select(term_pool *p, term *condition, term *yes, term *no);
term *term_not(term_pool *p, term *a);
static inline term *term_int(term_pool *p, int64_t value) { return term_number(p, IR_I64, value); }
static inline term *term_exact(term_pool *p, int64_t value) { return term_number(p, TERM_WIDE, value); }
static inline term *term_wide(term_pool *p, term *a) { return term_cast(p, TERM_WIDE, a); }
static inline term *term_and(term_pool *p, term *a, term *b) { return term_binary(p, IR_AND, a, b); }
static inline term *term_or(term_pool *p, term *a, term *b) { return term_binary(p, IR_OR, a, b); }
static inline term *term_implies(term_pool *p, term *a, term *b) { return term_or(p, term_not(p, a), b); }
static inline term *term_equal(term_pool *p, term *a, term *b) { return term_binary(p, IR_EQ, a, b); }
static inline term *term_less(term_pool *p, term *a, term *b) { return term_binary(p, IR_LT, a, b); }
static inline term *term_at_most(term_pool *p, term *a, term *b) { return term_binary(p, IR_LE, a, b); }
// Whether a and b are the same result. Unlike EQ, it holds for a NaN and itself.
term *term_same(term_pool *p, term *a, term *b);
term *term_all_equal(term_pool *p, term *const *a, term *const *b, int count);
// 0 <= index < size on each axis.
term *term_inside(term_pool *p, term *const *indices, term *const *sizes, int count);
term *term_flatten(term_pool *p, term *const *indices, term *const *sizes, int count);

// defined.c. A quotient, a root, a logarithm or a power outside its domain is NaN or infinite, and has no real value.
typedef enum strictness {
  DEFINED_THROUGHOUT, // no such operation counts towards the value, which is therefore the real one
  DEFINED_AT_END,     // the same, but a comparison, a conversion, MIN and MAX may make a number of anything
  STRICTNESSES
} strictness;
unsigned term_sign_flags(const term *t);
bool term_may_be_undefined(const term *t); // by its own operation
term *term_defined(term_pool *p, strictness how, term *t);
// The same for one operation, from `parts`: whether each operand is defined.
term *term_defined_from(term_pool *p, strictness how, ir_op op, ir_type type, term *const *args, term *const *parts);

// Replaces unknowns. Terms were simplified with their unknowns' intervals, so the result means what it should only
// where each replacement lies in the interval of what it replaces. One substitution is in use at a time.
typedef struct substitution {
  term_pool *pool;
  int first;                                                     // no older unknown is replaced
  unsigned needed;                                               // nor any without these flags
  term *(*replace)(const struct substitution *, term *variable); // for those not bound; NULL keeps them
  const void *data;
} substitution;

substitution term_substitution(term_pool *p, int first);
void term_bind(const substitution *s, term *variable, term *value);
term *term_substitute(const substitution *s, term *t);
// `t` with `by` for an unknown, or for any other part.
term *term_replace(term_pool *p, term *t, term *part, term *by);
// `t` with these indices for the pool's places.
term *term_place(term_pool *p, term *t, term *const *indices, int count);
// Adds each distinct part for which `wanted` holds, without looking inside those, unless they are applications.
void term_collect(term_pool *p, term *t, bool (*wanted)(const term *), term_list *found);

// The normal form, in which sums, products, minima and conjunctions that differ only in order are one term.
typedef struct normaliser normaliser;
normaliser *normaliser_new(term_pool *p);
bool normaliser_equal(normaliser *n, term *a, term *b);
term *normal_form(normaliser *n, term *t);

// A wider copy of a sum or choice that does not wrap is the sum or choice of wider copies.
bool is_widened_sum(const term *t);
term *widen_parts(term_pool *p, ir_type type, const term *t);

// Like normaliser_equal; but where that fails, it looks for the parts of `own` among those of `wanted`.
typedef struct joiner joiner;
joiner *joiner_new(term_pool *p, normaliser *n);
bool joiner_equal(joiner *j, term *own, term *wanted);

#endif
