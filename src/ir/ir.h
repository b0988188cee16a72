// The IR: structured SSA. A function is a region; a region has parameters, nodes in order, and values that it yields.
// A node may use any value defined before it in its own or an enclosing region.
//
// A value is a scalar, an array or a reference. Arrays are immutable and hold scalars: an array of structs is one
// array a field. References are a kernel's mutable memory. The sizes of both are i64 values, defined before them.
//
// Nothing checks its own operands: the CHECKs before a node make it safe, and a failed CHECK ends the program.
//
//   node        operands                    regions                                    results
//   CONST                                                                              attr.word
//   IF          condition                   then, else: () -> values                   values
//   FOR         from, to, step, starts      (i, carried) -> go on?, next               last values
//   WHILE       starts                      (carried) -> go on?, next                  last values
//   CHECK       condition, at most 5 integers for the `{}` in attr.text; attr.kind is an ir_check_kind
//               `{f}` shows the float whose bits a u32 or u64 holds.
//   PRINT       scalars and arrays for the `{}` in attr.text, one line; `{{` is a brace in both
//   EMPTY       sizes                                                                  an uninitialised array
//   LITERAL     elements                                                               an array of rank 1
//   RESHAPE     array, sizes                                                           the first so many elements
//   INDEX       array, indices                                                         an element
//   UPDATE      array, indices, element                                                the changed array
//
// The parallel nodes start with attr.rank sizes, their index space. Region 0 takes one i64 index an axis.
//   TABULATE    sizes                       -> scalars or arrays (of outer sizes)      an array for each
//   PUT         sizes, array, starts        -> element for array[starts + indices]     the changed array
//   REDUCE      sizes, neutrals             -> terms, more scalars; op                 totals, arrays of the more
//   SCAN        size, neutrals              -> terms; op                               inclusive prefixes
//   FILTER      size                        -> keep?, elements                         count, arrays
//   HISTOGRAM   sizes, bins                 -> i64 key, skipped outside 0..bins        i64 counts
//   SCATTER     size, arrays                -> i64 place, elements; op or none         the changed arrays
//   SORT        size                        -> key                                     the keys, stably, NaN last
//   ARGSORT     size                        -> key                                     their i64 indices
// An `op` region is (left scalars, right scalars) -> scalars. SCATTER applies it in index order, and a plain sum of
// floats in double words (see ir_add_double_word). Its place is row-major, whatever the rank; it skips the place -1.
//
//   ROUTINE     scalars and arrays          () -> values                               values, of outer sizes
//               The region is its meaning. attr.text names a file and a function of std/internal that give the same
//               from the operands, for a device; bit k of attr.word says that operands k and k + 1 are a complex
//               number's. attr.kind says that the first axis of all its arrays is a batch, and that it never declines.
//   LAUNCH      grid xyz, block xyz, arrays (thread xyz, block xyz, references) -> ()  the changed arrays
//               attr.text is the kernel's name. Its region reads outer scalars and arrays like any other.
//   COUNTERS    an array of up to IR_COUNTER_COUNT u64 zeros for a LAUNCH that leaves them zero; it costs no launch
//   SHARED      sizes from outside the LAUNCH                                          a block's reference
//               Unless they are constants, `size_shared` puts the number of elements to make room for in attr.word.
//   LOAD        reference, indices                                                     an element
//   STORE       reference, indices, element
//   ATOMIC      reference, indices, [expected,] element; attr.kind is an ir_atomic_kind  the old element
//   BARRIER     waits for the block, and orders its shared and global memory; see IR_GRID
//   FENCE       orders this thread's global accesses for the whole device
//   SHUFFLE     scalar, i32 lane; all lanes of a subgroup reach it together            that lane's scalar
//   BALLOT      bool; likewise                                                         a u64, one bit a lane
//               With attr.kind it takes an i32, and gives the lanes in which that is zero if and only if it is here.
//   SUBGROUP_SIZE   until the function's `subgroup` is chosen, which makes it a constant   an i64
//   GUARD                                   () -> scalars                              passed?, scalars or zeros
//               On a GPU a failed CHECK in it is recorded and the thread goes on after it, to meet its barriers.
//   RAW         scalars and arrays; attr.text is an expression in the device's language, and attr.names what it
//               calls each operand                                                     a scalar
//   INSTRUCTION scalars and references; attr.kind is an ir_instruction_kind. All lanes of a subgroup may have
//               to reach it together, and it may use its references, so it never moves               scalars
//   COLLECTIVE  one rank's part in the work of several; collective.h lists the kinds
//
// Only in a LAUNCH of one thread that the optimiser made, which has no other use of the reference:
//   TAKE        reference                                                              its contents, as an array
//   GIVE        pairs of a reference and an array of its sizes, which all become the contents at once
//
// Only while a derivative is being built (see opt/derive/derive.h):
//   CALL        scalars and arrays, for the function that attr.rule stands for         its results
//
// Only in a lowered kernel (see kernel.h):
//   LOCAL       constant size                                                          a thread's reference
//   VOTE        bool; a BARRIER too                                                    true in any thread of the block?
//   EXIT        ends the thread; with barriers ahead, all of the block's threads take it together
#ifndef HONE_IR_IR_H
#define HONE_IR_IR_H

#include "ir/knobs.h"
#include "ir/scalar.h"

enum { IR_MAX_RANK = 8, IR_CHECK_VALUES = 5, IR_ID_COUNT = 6, IR_COUNTER_COUNT = 4096 };
// A subgroup is so many threads in a row, a power of two. A block's last one may have fewer.
enum { IR_LEAST_SUBGROUP = 8, IR_USUAL_SUBGROUP = 32, IR_MOST_SUBGROUP = 64 };
#define IR_SIZE_LIMIT ((int64_t)1 << 48) // sizes and element counts are below this

typedef struct ir_node ir_node;
typedef struct ir_region ir_region;

enum ir_value_flags {
  IR_REFERENCE = 1,
  IR_READ_ONLY = 2, // a lowered kernel's buffer that it never writes
  IR_MAY_ALIAS = 4, // a lowered kernel's buffer that may be the same memory as another with this flag
};

typedef struct ir_value {
  int id; // dense in its function
  ir_type type;
  int rank;
  unsigned flags;
  struct ir_value *sizes[IR_MAX_RANK];
  ir_node *node; // NULL for a parameter
  ir_region *region;
  int index;         // among the node's results or the region's parameters
  uint32_t variable; // of a loop's parameter: a hash of which leaf of which `var` it carries, or 0
  const char *name;  // the user's name for a parameter or reference, for messages only; may be NULL
} ir_value;

typedef LIST(ir_value *) ir_values;

typedef enum ir_check_kind {
  IR_CHECK_BOUNDS,
  IR_CHECK_DIVISION,
  IR_CHECK_SIZE,  // mismatched, negative, too large or empty
  IR_CHECK_LIMIT, // a loop's step or a block's size is not positive
  IR_CHECK_REQUIRES,
  IR_CHECK_ASSERT,  // never dropped
  IR_CHECK_BARRIER, // not all of a block's threads reach a barrier
  IR_CHECK_SCRATCH, // asks the runtime for more scratch memory
} ir_check_kind;

typedef enum ir_atomic_kind {
  IR_ATOMIC_ADD,
  IR_ATOMIC_MIN,
  IR_ATOMIC_MAX,
  IR_ATOMIC_EXCHANGE,
  IR_ATOMIC_CAS, // compares bits
} ir_atomic_kind;

// What an INSTRUCTION's attr.text is. In PTX the results come first, and start as the first operands.
typedef enum ir_instruction_kind {
  IR_HELPER, // a function of the device's prelude, with one result
  IR_PTX,
  IR_PTX_VALUE, // that touches no memory
} ir_instruction_kind;

enum ir_node_flags {
  IR_COMMUTES = 1, // REDUCE: op is commutative, so that terms may be taken in any order
  IR_UNROLL = 2,   // FOR: unroll it fully once its bounds are constants
  // FOR with step 1 that always goes on, and whose turns are independent, so that they may run in SIMD lanes. If it
  // carries values, region 1 is a commutative op, each turn yields op(carried, something), and the starts are neutral.
  IR_LANES = 4,
  IR_FRESH = 8,    // LOAD, STORE: reaches the device's memory, past any cache of the block (volatile)
  IR_LIBRARY = 16, // LAUNCH, FOR, WHILE: written in std/internal, not by the user
  IR_MAP = 32,     // LAUNCH: it writes element k of its results only after it has read element k of anything
  // LAUNCH, parallel nodes: one of several schedules between which the host chooses, so built only if it is reached.
  // FOR, WHILE: it has been found to have too much work for one thread.
  IR_VARIANT = 64,
  IR_REARRANGED = 128, // TABULATE: made by a schedule, so neither fused nor rearranged again
  IR_SEPARATE = 256,   // TABULATE: split off by a schedule, so not fused again
  IR_BATCHED = 512,    // TABULATE: one batch of a larger one, so that its intermediate arrays fit in memory
  IR_IN_PLACE = 1024,  // PUT: of the array that it changes, it reads only the element being written, or ones that stay
  IR_UNIQUE = 2048,    // SCATTER: no two places are equal
  IR_ANY_BLOCK = 4096, // LAUNCH: the user left the block's size to Hone
  IR_RAISED = 8192,    // parallel nodes: the user wrote a loop
  // BARRIER: it waits for the whole grid, which has one axis and no more blocks than the device has multiprocessors.
  // Blocks that wait there end once a CHECK has failed anywhere.
  IR_GRID = 1 << 20,
  // FOR with step 1 that always goes on: its turns touch different elements of the arrays that it carries, which is all
  // that it carries, so that they may run at the same time.
  IR_INDEPENDENT = 1 << 21,
  IR_IN_ORDER = 1 << 22,   // FOR: a test has found that it is not to be raised
  IR_CROWDED = 1 << 25,    // LAUNCH: the compiler is to leave registers for about 1,024 threads on a multiprocessor
  IR_READS_ONCE = 1 << 26, // LAUNCH: it reads each element of an array about once, so their producers may fuse into it
  // LAUNCH: its arrays are new and of one shape, and it only stores each element once, of all of them in turn.
  IR_WRITES_ONCE = 1 << 27,
  IR_ROOMY = 1 << 28, // LAUNCH: the compiler is not to save registers by making loads wait for one another
};

typedef struct ir_attr {
  ir_word word;
  int kind, rank;
  unsigned flags;
  const char *text;
  const char *const *names;
  // LAUNCH: the name of the schedule that made it, a literal; and the work that it is a part of, in words.
  const char *schedule, *work;
  const struct derive_rule *rule;
} ir_attr;

struct ir_node {
  ir_op op;
  int id; // dense in its function
  position at;
  ir_attr attr;
  ir_values args, results;
  ir_region *regions[2];
  ir_region *parent;
  ir_node *next;
  ir_node *same_hash; // the builder's table of pure nodes
};

struct ir_region {
  ir_values params, yields;
  ir_node *first, *last;
  ir_node *owner;    // NULL for the function's body, and while the region is being built
  ir_region *parent; // NULL for the function's body
  int depth;
  bool repeats; // it may run many times for each run of its parent
  bool open;
};

typedef struct ir_function {
  ir_region *body;
  int value_count, node_count;
  const ir_schedule *schedule; // of the first tuned function that went into it, or NULL; it lasts as positions do
  int subgroup;                // the lanes of one; 0 until they are chosen
} ir_function;

static inline int ir_lanes(const ir_function *function) {
  return function->subgroup ? function->subgroup : IR_USUAL_SUBGROUP;
}

#define IR_EACH_NODE(node, region) for (ir_node * (node) = (region)->first; (node); (node) = (node)->next)

static inline ir_value *ir_arg(const ir_node *node, int index) { return node->args.items[index]; }
static inline ir_value *ir_result(const ir_node *node, int index) { return node->results.items[index]; }
static inline bool ir_is(const ir_value *value, ir_op op) { return value->node && value->node->op == op; }
static inline bool ir_is_const(const ir_value *value) { return ir_is(value, IR_CONST); }
static inline ir_word ir_const_word(const ir_value *value) { return value->node->attr.word; }
// Whether it is this integer or bool constant.
static inline bool ir_equals(const ir_value *value, int64_t constant) {
  return ir_is_const(value) && !ir_is_float(value->type) && ir_const_word(value).i == constant;
}
static inline bool ir_is_term_product(const ir_value *value) {
  return ir_is(value, IR_MUL) && value->node->attr.word.u;
}
static inline bool ir_is_array(const ir_value *value) { return value->rank > 0 && !(value->flags & IR_REFERENCE); }
static inline bool ir_waits_for_grid(const ir_node *node) {
  return node->op == IR_BARRIER && node->attr.flags & IR_GRID;
}
static inline bool ir_checks(const ir_node *node) { return node->op == IR_CHECK; }
static inline bool ir_is_subgroup_op(const ir_node *node) { return node->op == IR_SHUFFLE || node->op == IR_BALLOT; }
static inline bool ir_is_parallel(ir_op op) { return op >= IR_TABULATE && op <= IR_ARGSORT; }

// An empty list with room for `count` values.
static inline ir_values ir_list(job *j, int count) { return (ir_values){NEW_ARRAY(j, ir_value *, count), 0, count}; }
// A view of `count` values; pushing to it copies them first.
static inline ir_values ir_view(ir_value *const *items, int count) { return (ir_values){(ir_value **)items, count, 0}; }
static inline ir_values ir_slice(ir_values values, int from, int to) {
  return from < to ? ir_view(values.items + from, to - from) : ir_view(values.items, 0);
}
static inline ir_values ir_rest(ir_values values, int from) { return ir_slice(values, from, values.count); }
static inline ir_values ir_sizes(const ir_value *array) { return ir_view(array->sizes, array->rank); }
static inline ir_values ir_space(const ir_node *node) { return ir_slice(node->args, 0, node->attr.rank); }
static inline ir_values ir_bounds(const ir_node *loop) { return ir_slice(loop->args, 0, loop->op == IR_FOR ? 3 : 0); }
// A loop's starts, the parameters that carry them, and their next values.
static inline ir_values ir_starts(const ir_node *loop) { return ir_rest(loop->args, loop->op == IR_FOR ? 3 : 0); }
static inline ir_values ir_carried(const ir_node *loop) {
  return ir_rest(loop->regions[0]->params, loop->op == IR_FOR);
}
static inline ir_values ir_nexts(const ir_node *loop) { return ir_rest(loop->regions[0]->yields, 1); }
// IR_VALUES(a, b) is a view that lasts as long as the enclosing block.
#define IR_VALUES(...) ir_view((ir_value *[]){__VA_ARGS__}, sizeof((ir_value *[]){__VA_ARGS__}) / sizeof(ir_value *))
#define IR_NONE ((ir_values){0})

// Sets the word of a constant or of a scalar operation's result, among `words`, which are by value.
static inline void ir_evaluate(const ir_node *node, ir_word *words) {
  ir_word args[3] = {{0}};
  for (int i = 0; i < node->args.count; i++) args[i] = words[ir_arg(node, i)->id];
  words[ir_result(node, 0)->id] = node->op == IR_CONST ? node->attr.word
                                                       : ir_eval(node->op, ir_result(node, 0)->type,
                                                                 ir_arg(node, node->args.count - 1)->type, args);
}

bool ir_same_values(ir_values a, ir_values b);
// The first place of `value`, or -1.
int ir_find(ir_values values, const ir_value *value);
// `marks` has an entry for each value's id.
static inline bool ir_all_marked(const bool *marks, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (!marks[values.items[i]->id]) return false;
  return true;
}
// Whether `inner` is `outer` or lies within it.
bool ir_within(const ir_region *inner, const ir_region *outer);
// Whether the region, at any depth, has a node for which `test` holds. The region may be NULL.
bool ir_contains(const ir_region *region, bool (*test)(const ir_node *));
// The same for a node and its regions.
bool ir_node_contains(const ir_node *node, bool (*test)(const ir_node *));
// The scalar operation that member `index` of an `op` region applies to its own two operands, or IR_OP_COUNT.
ir_op ir_plain_operator(const ir_region *op, int index);
static inline bool ir_is_float_sum(const ir_region *op, int index) {
  return op && ir_is_float(op->yields.items[index]->type) && ir_plain_operator(op, index) == IR_ADD;
}
// The values from outside that the node's regions use, with their sizes, each once, without constants.
ir_values ir_captures(job *j, const ir_node *node);

// Writes a CHECK's message into `why`, as a run-time error at `at`, and returns false.
bool ir_report(failure *why, position at, const char *message, const ir_type *types, const ir_word *values);

// One operand of a PRINT: `elements` in the type's memory layout, one of them at rank 0.
typedef struct ir_printed {
  ir_type type;
  int rank;
  int64_t sizes[IR_MAX_RANK];
  const void *elements;
} ir_printed;
// A PRINT's line, without its end.
void ir_format_print(text *out, const char *format, const ir_printed *values);

// An integer as a user would write it, from the names of parameters; `?` stands for the rest.
void ir_print_formula(text *out, const ir_value *value, bool is_operand);
void ir_print(text *out, const ir_function *function);
// Fails the job, as an internal error, if the function breaks a rule of this page.
void ir_verify(job *j, const ir_function *function);

#endif
