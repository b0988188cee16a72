// The specialiser runs the syntax tree on abstract values. That checks its types and leaves IR behind, with every
// call and closure inlined.
#ifndef HONE_LANG_SPECIALISE_H
#define HONE_LANG_SPECIALISE_H

#include "lang/ast.h"
#include "lang/map.h"
#include "lang/types.h"

// Any thread's stack has room for SHALLOW_DEPTH levels of the specialiser's recursion.
enum {
  SHALLOW_DEPTH = 2000,
  MAX_DEPTH = 30000,
  MAX_STEPS = 4000000,
  MAX_MEMBERS = 8192,
  MAX_CONST_TURNS = 10000,
  MAX_CONST_WORK = 20000000
};

typedef enum value_kind {
  VALUE_NOTHING,
  VALUE_SCALAR,   // one leaf
  VALUE_ARRAY,    // a leaf for each scalar of an element, all arrays or all references
  VALUE_TUPLE,    // members; a struct too, and then `code` may be its declaration
  VALUE_STRING,   // `digits`; only as an argument of a built-in function
  VALUE_FUNCTION, // its members are what it captures
  // Loose values are literals, and what is made of them, while they wait for their context to give them a type. Until
  // then `type` is the one that they would take without any.
  LOOSE_NUMBER,  // `digits`, a hole's `unknown`, or else `integer`
  LOOSE_TOTAL,   // of integers, or an array of such totals; totals.c tells its members
  LOOSE_OP,      // `op` or `builtin` of the members, of which a condition or a shift's count may have a type
  LOOSE_LIST,    // [members]
  LOOSE_FILL,    // fill(members)
  LOOSE_ELEMENT, // a[b, ...], of a list that is not empty
  LOOSE_CHOICE,  // a ? b : c, of arrays
} value_kind;

typedef LIST(const value *) values;

// A value never changes once it is complete.
struct value {
  value_kind kind;
  const lang_type *type;
  ir_values leaves;
  ir_values sizes; // equal to those of the leaves, but not always the same IR values
  values members;
  int height, weight; // of the tree of members

  // A function is one of: `code`, a `builtin`, an `operand` of the library, or the conversion to `target`. Where `code`
  // is a `fn` type, the last member is the function that is held to it; an `opaque` one stands for any such function.
  const ast *code;
  const lang_type **type_arguments;
  const builtin *builtin;
  const ir_operand *operand;
  const lang_type *target;
  bool opaque;

  position at;
  const char *digits; // also an op's name
  uint64_t integer;
  ir_value *unknown;
  ir_op op;
  bool indirect;   // more than an expression of literals, so a conversion converts it where it might not fit
  bool named;      // it comes from a `let`, whose integers wrap as i64s do
  unsigned totals; // a bit for the element type of each LOOSE_TOTAL in it
};

typedef struct slot_value {
  int slot;
  const value *value;
} slot_value;
typedef LIST(slot_value) slot_values;

typedef struct frame {
  const ast *code;
  const value **slots;
  slot_values trail; // what set_slot has replaced, so that a branch or a loop can be undone
  values captures;
  const lang_type **type_arguments; // shared with the closures made in it
  bool opaque;                      // without captures, so it checks no sizes
  bool has_launched;
  struct frame *caller;
  position call;
  const char *chain; // the calls that led here, for messages; NULL until it is needed
  values args;
  uint64_t key; // see inference.c; 0 until it is needed
} frame;

typedef enum kernel_id { ID_THREAD, ID_BLOCK, ID_GLOBAL, ID_BLOCK_SIZE, ID_GRID_SIZE, ID_KINDS } kernel_id;

typedef struct kernel_state {
  const value *ids[ID_KINDS];
  const ir_region *body;
  bool is_over;
} kernel_state;

// Sizes that are valid together, for as long as the region is open.
typedef struct known_shape {
  ir_values sizes;
  const ir_region *region;
} known_shape;

// A loop, with its variable's name, or a map, while its region is open.
typedef struct turn {
  const ir_region *region;
  const char *name;
  ir_values indices;
} turn;

typedef struct inference inference;
typedef struct runner runner;

struct specialiser {
  job *job;
  ir_builder *b;
  ir_region *root; // where it began
  frame *frame;
  const kernel_state *kernel;
  ir_value *end;        // the size of the axis whose subscript is being evaluated
  const ast *statement; // the latest call that is a statement
  position at;          // for errors
  const ast *generic;   // the outermost generic function or kernel whose body is running
  position generic_use;
  bool internal;     // running std/internal
  int mapped;        // how many maps, or lines along an axis, this lies in
  bool checking;     // the IR will be thrown away
  int const_turns;   // while a const is computed, how many more turns of loops may be run rather than built
  int muted;         // inside a probe, which must not print
  bool in_generator; // checking one, without its callers
  int unchosen;      // inside choices that are evaluated only for their types
  ir_value *chosen;  // whether the unknown choices around this place are taken; NULL outside any
  int effects;       // how many there have been
  int depth, steps;
  int deriving;                         // how many derivatives this is traced for
  const ast *by_body;                   // a function whose next call ignores its rules
  const struct reversed_rule *reversed; // see rules.c
  lang_ranks *ranks;                    // NULL for one rank
  lang_sketch *costed;                  // the sketch to whose costs it has added, from `first_cost` on, or NULL
  int first_cost;
  bool is_for_checker;
  bool has_open_holes;
  runner *runner;       // NULL outside run_specialiser
  inference *inference; // NULL where literals just take their default types
  bool traps_nan;
  LIST(turn) turns;
  LIST(const ir_loop *) loops; // the user's, while they are being built
  LIST(known_shape) shapes;
  loader *library; // for call_internal, once it is needed
  map memory;      // a const's value, a struct's type or an internal module, by the address of its declaration or name
};

struct builtin_call {
  const builtin *builtin;
  values args;
  const ast *site;                    // NULL if it was called through a value
  const value *options[OPTION_COUNT]; // NULL where they are not given
};

#define REFUSE(s, ...) refuse(s, (s)->at, job_format((s)->job, __VA_ARGS__))
#define VALUES(...)                                                                                                    \
  ((values){(const value *[]){__VA_ARGS__}, sizeof((const value *[]){__VA_ARGS__}) / sizeof(const value *), 0})

static inline bool is_loose(const value *v) { return v->kind >= LOOSE_NUMBER; }
static inline bool is_reference(const value *v) {
  return v->kind == VALUE_ARRAY && v->leaves.count && (v->leaves.items[0]->flags & IR_REFERENCE);
}
static inline ir_value *leaf_of(const value *v) { return v->leaves.items[0]; }
static inline bool has_scalar_elements(const value *v) { return element_type(v->type)->kind == LANG_SCALAR; }
static inline ir_type scalar_of(const value *v) { return element_type(v->type)->scalar; }
// An empty list with room for `count` values.
static inline values value_list(specialiser *s, int count) {
  return (values){NEW_ARRAY(s->job, const value *, count), 0, count};
}
static inline values some_values(values all, int from, int to) {
  return from < to ? (values){all.items + from, to - from, 0} : (values){0};
}

// value.c
extern const value no_value;
specialiser *new_specialiser(ir_builder *b);
// Moves to the node's position, and gives the one to go back to.
position go_to(specialiser *s, const ast *node);
void go_back(specialiser *s, position at);
// Every recursion and repetition passes through these, which bound it.
void count_step(specialiser *s);
void descend(specialiser *s);
value *new_value(specialiser *s, value_kind kind, const lang_type *type);
value *copy_value(specialiser *s, const value *v);
void set_members(specialiser *s, value *v, values members);
const value *scalar_value(specialiser *s, ir_value *leaf);
const value *array_value(specialiser *s, const lang_type *element, ir_values leaves, ir_values sizes);
// A scalar, array or reference.
const value *leaf_value(specialiser *s, ir_value *leaf);
const value *tuple_value(specialiser *s, values members);
// The same tuple or struct with other members.
const value *with_members(specialiser *s, const value *tuple, values members);
// Both leave out what functions capture. Nothing in the value is loose.
ir_values leaves_of(specialiser *s, const value *v);
const value *with_leaves(specialiser *s, const value *v, ir_values leaves, bool same_sizes);
const value *value_of_type(specialiser *s, const lang_type *type, ir_values leaves);
// A scalar is its own element everywhere.
const value *element_at(specialiser *s, const value *v, ir_values indices);
ir_values open_indices(specialiser *s, int rank);
// Closes the body of a TABULATE.
const value *close_tabulate(specialiser *s, ir_values sizes, const value *element);
// Anything but a reference is returned as it is.
const value *snapshot(specialiser *s, const value *v);
const char *describe(specialiser *s, const value *v);
_Noreturn void refuse(specialiser *s, position at, const char *message);
_Noreturn void refuse_type(specialiser *s, const char *what, const char *wanted, const value *found);

// recursion.c
// Whether the `if` or `?:` may end a recursion, and its condition has been made a constant.
bool settle_recursion(specialiser *s, const ast *choice, ir_value **condition);
// In a call's new frame: what stands for its result, if that is not to be computed; else NULL.
const value *cut_recursion(specialiser *s);

// checks.c
void add_check(specialiser *s, ir_check_kind kind, ir_value *condition, const char *message, ir_values shown);
void check_same_shape(specialiser *s, const char *what, ir_values first, ir_values second);
// What a message adds about an index that is a negative constant.
const char *advice_on_index(const ir_value *index);
void check_index(specialiser *s, ir_value *index, ir_value *size, const char *where);
void know_shape(specialiser *s, ir_values sizes);
bool is_known_shape(const specialiser *s, ir_values sizes);
void check_shape(specialiser *s, ir_values sizes);
// An `assert` or `requires`, whose message shows the integers that the condition names.
void check_claim(specialiser *s, ir_check_kind kind, const ast *condition);

// debugging.c
// For the current region. `name` is NULL for a map.
void note_turn(specialiser *s, const char *name, ir_values indices);
// Adds to a check's message, and to the values that it shows.
const char *with_circumstances(specialiser *s, const ir_value *condition, const char *message, ir_values *shown);
// Whether all the floats among them are.
ir_value *is_finite(ir_builder *b, ir_values scalars);
// Fails if the results are not finite though the operands are. Where those are many, `were_finite` stands for them.
void trap_special(specialiser *s, const char *name, ir_value *were_finite, ir_values operands, ir_values results);

// literal.c
const value *loose_integer(specialiser *s, uint64_t integer);
const value *loose_float(specialiser *s, const char *digits);
value *new_loose(specialiser *s, value_kind kind, const lang_type *type, values members);
bool holds_loose(const value *v);
// Whether it is a loose integer that is known now and that, but for `~`, does not depend on its type.
bool is_exact(const value *v);
// Gives a loose value's elements this type.
const value *settle(specialiser *s, const value *v, const lang_type *element);
// Gives whatever is loose in the value its default type.
const value *settled(specialiser *s, const value *v);
// The same for a variable, whose integers too take the type that its uses need.
const value *settled_variable(specialiser *s, const value *v, const void *owner);
// What a `let` binds: a number stays loose, so that each use can give it another type.
const value *named_value(specialiser *s, const value *v, const void *owner);
// Whether an operation on loose operands, some of them named, can wait for its type too.
bool can_stay_loose(specialiser *s, ir_op op, values args);
// Like `settled`, but an integer literal may have any 64 bits.
const value *settled_bits(specialiser *s, const value *v);
const value *convert_loose(specialiser *s, const value *v, ir_type to);
// The one of the two whose type the other should take, member by member.
const value *unify(specialiser *s, const value *a, const value *b);
// The sizes of a list of loose numbers, or of such lists, that has any; otherwise none.
ir_values table_sizes(specialiser *s, const value *v);
const value *list_value(specialiser *s, values items);

// runs.c
// Calls `work` on a new specialiser, and again in place of that as long as it has guessed a type wrongly.
void run_specialiser(ir_builder *b, void (*work)(specialiser *s, void *data), void *data);
// Does not return if so.
void run_again_if_wrong(specialiser *s);
// Does not return unless it has one.
void need_large_stack(specialiser *s);

// inference.c
inference *new_inference(job *j);
// False if all were right.
bool revise_guesses(specialiser *s);
// The type of a loose value, with a guess for its floats and totals, and perhaps its other integers. With the position,
// `owner` tells it from other values.
const lang_type *guessed_type(specialiser *s, const value *v, const void *owner, bool integers);
enum {
  USE_AS_GUESSED = 1, // it has met a type that is no guess
  USE_WIDENED = 2,    // converted to f64
  USE_GROWS = 4,      // by + - *
  USE_COUNTS = 8,     // by + - with literals and other guesses alone
};
void note_use(const lang_type *type, unsigned use);
// Whether the first type is a guess that may become the other.
bool ask_for(const lang_type *guessed, ir_type type);
// Whether they are the same, or will be in the next run. Until then a stand-in has the one's sizes and the other's
// type.
bool types_agree(const lang_type *a, const lang_type *b);
const value *stand_in(specialiser *s, const value *v, const lang_type *type);
// For operands that must be floats: asks each guessed integer to become one, and puts a stand-in in its place.
values ask_for_floats(specialiser *s, values args);
// A scalar or array with this very element type, which is the same as its own.
const value *typed_as(specialiser *s, const value *v, const lang_type *element);

// conform.c
const lang_type *resolve_type_of(specialiser *s, const ast *type);
const lang_type *struct_type(specialiser *s, const ast *declaration);
// Whether they differ at most in which small vectors are packed.
bool are_forms_of_one(specialiser *s, const lang_type *a, const lang_type *b);
// Both refuse a value that cannot have the type; `what` names it in the message.
const value *coerce(specialiser *s, const value *v, const lang_type *type, const char *what);
const value *conform(specialiser *s, const value *v, const ast *type, const char *what);
// A new value for a variable of this declared type keeps the old one's sizes, but for `_`.
const value *keep_sizes(specialiser *s, const value *v, const value *old, const ast *type, const char *what);
const value *conform_field(specialiser *s, const value *v, const ast *declaration, int field);
ir_value *coerce_scalar(specialiser *s, const value *v, ir_type type, const char *what);
// Of any integer type.
ir_value *coerce_integer(specialiser *s, const value *v, const char *what);
// A value of which nothing is known but its type. The IR that uses it must be thrown away.
const value *sample_of(specialiser *s, const ast *type);

// call.c
frame *new_frame(specialiser *s, const ast *code);
const value *declaration_value(specialiser *s, const ast *declaration);
// A lambda or `fn` type with what it captures, and then `held` if that is not NULL.
const value *closure_value(specialiser *s, const ast *code, const value *held);
const value *conversion_value(specialiser *s, const lang_type *target);
// Whether the type mentions a type parameter for which `arguments`, if there are any, has no type.
bool is_open_type(const ast *type, const lang_type *const *arguments);
// Fills in the parameters, sizes and type arguments of the current frame. `site` has the arguments' syntax, or is NULL.
void bind_parameters(specialiser *s, values args, const ast *site);
const value *call_function(specialiser *s, const value *function, values args, const ast *site);
// `syntax` may have named arguments.
const value *call_with_names(specialiser *s, const value *function, values args, const ast *syntax);

// expression.c
const value *evaluate(specialiser *s, const ast *e);
// The same, but a reference stays one.
const value *evaluate_in_place(specialiser *s, const ast *e);
ir_value *evaluate_condition(specialiser *s, const ast *e);
const value *variable_value(const specialiser *s, const ast *name);

// holes.c
const value *evaluate_hole(specialiser *s, const ast *e);
// The value of the operator `e`; but zeros for a product of floats that has a lang_zero_factor.
const value *without_zero_term(specialiser *s, const ast *e, const value *product);

// checked_sizes.c: the body of the function whose frame is the current one, or else its spec.
const value *run_where_checked(specialiser *s, const ast *function);
const value *form_choose(specialiser *s, const ast *call);
const value *form_minimize(specialiser *s, const ast *call);

// subscripts.c: a place is a chain of fields, indices and slices. It is read and written without copying what lies on
// the way.
enum { NEW_AXIS = -1, PICKED_AXIS = -2 };

typedef struct place {
  const ast *root;
  LIST(int) path;     // the members that lead from the root to `base`
  const value *base;  // a whole value; if it is an array, the rest may narrow it
  const value *table; // a loose list that is being read, for which `base` stands in with its sizes alone
  bool narrowed;
  const lang_type *element; // the chosen field of the elements
  int first_leaf;

  // For each axis of the base: its index is start + step * k, where k is an index of the place, or an element of
  // `picks`, which must be below `bound`, or 0.
  struct {
    ir_value *start, *step, *bound;
    const value *picks;
  } from[IR_MAX_RANK];
  // For each axis of the place: its size, and the base's axis that it follows, or one of the two above.
  ir_values sizes;
  int follows[IR_MAX_RANK];
  // Within a small vector: the place of that, of which `base` is a copy as an array, or only the sizes if it is in
  // memory.
  struct place *vector;
  const value *mask; // of those sizes, or NULL; the place is then the vector of the elements where it holds
} place;

// Whether it is one element, or a part of one, of a `mut` or `shared` array. It may be NULL.
static inline bool is_in_memory(const place *p) { return p && is_reference(p->base) && p->narrowed && !p->sizes.count; }
place *find_place(specialiser *s, const ast *e, bool reads);
void narrow_place(specialiser *s, place *p);
const lang_type *place_type(specialiser *s, const place *p);
bool has_picks(const place *p);
// Replaces the mask with the places at which it holds.
void pick_masked(specialiser *s, place *p);
// From indices in the place, or none for its first element, to those in the base.
ir_values base_indices(specialiser *s, const place *p, ir_values indices);
// The whole array of the chosen field.
const value *chosen_array(specialiser *s, const place *p);
const value *builtin_end(specialiser *s, const builtin_call *call);
// Whether it is a negative constant, or written with a minus sign. `syntax` is the step's.
bool counts_down(specialiser *s, const ast *syntax, const value *step);
void check_step(specialiser *s, const char *what, ir_value *magnitude, bool is_downward);

// place.c
typedef struct element_place {
  const value *array; // a reference
  ir_values indices;
} element_place;

const value *read_from(specialiser *s, const place *p);
const value *read_place(specialiser *s, const ast *e);
void run_assignment(specialiser *s, const ast *statement);
element_place find_element(specialiser *s, const ast *e, const char *user);

// merge.c: joins the values of the two closed branches of an IF.
typedef struct merger {
  ir_value *condition;
  ir_region *branches[2];
  ir_values yields[2];
  LIST(ir_value **) holes;
} merger;

// The result is complete after finish_merge. One side may be NULL, where nobody will look at the result.
const value *merge_values(specialiser *s, merger *m, const value *yes, const value *no, const char *what);
void finish_merge(specialiser *s, merger *m);
// A copy of `v` for use outside `region`: its leaves from within are pushed to `inner`, and their places to `m->holes`.
const value *export_value(specialiser *s, merger *m, const value *v, const ir_region *region, ir_values *inner);
// Anything of the leaf's type and rank.
ir_value *placeholder(specialiser *s, const ir_value *leaf);
bool same_functions(const value *a, const value *b);

// statement.c
void set_slot(specialiser *s, int slot, const value *v);
// Whether the variable is a thread's own array, whose sizes are constants.
bool is_own_array(const specialiser *s, const value *variable);
// Of the current frame's code.
const value *run_body(specialiser *s, const ast *body);

// kernel.c
void run_launch(specialiser *s, const ast *statement);
// `shape` is grid xyz and block xyz, and `limits` the sizes of `over`. Gives the arguments after the launch.
values launch_kernel(specialiser *s, const ast *kernel, values args, ir_values shape, ir_values limits,
                     const ast *site);
// In the new frame of a `kernel fn`, once its parameters are bound.
void enter_kernel_function(specialiser *s);
const kernel_state *current_kernel(specialiser *s);
const value *shared_array(specialiser *s, const ast *statement);
void add_barrier(specialiser *s);
const value *builtin_id(specialiser *s, const builtin_call *call);
const value *builtin_barrier(specialiser *s, const builtin_call *call);
const value *form_atomic(specialiser *s, const ast *call);

// subgroups.c
const value *builtin_subgroup_size(specialiser *s, const builtin_call *call);
const value *builtin_subgroup_id(specialiser *s, const builtin_call *call);
const value *builtin_shuffle(specialiser *s, const builtin_call *call);
const value *builtin_ballot(specialiser *s, const builtin_call *call);
const value *builtin_subgroup_total(specialiser *s, const builtin_call *call);

// operators.c
const value *apply_operator(specialiser *s, ir_op op, const char *name, values args);
const value *convert(specialiser *s, const value *v, ir_type to);
// The shape to which the arrays among `args` broadcast, which is checked; no sizes if there are none.
ir_values broadcast_shape(specialiser *s, const char *name, values args);
ir_values broadcast_sizes(specialiser *s, const char *name, ir_values first, ir_values second);
// The element at these indices of such a shape.
const value *broadcast_at(specialiser *s, const value *v, ir_values indices);
// The shape that all the arrays among `args` have, which is checked; no sizes if there are none.
ir_values common_shape(specialiser *s, const char *name, values args);
const value *apply_power(specialiser *s, values args);
const value *builtin_operator(specialiser *s, const builtin_call *call);
const value *builtin_clamp(specialiser *s, const builtin_call *call);
// Half floats as f32; anything else as it is.
const value *widened(specialiser *s, const value *v);
// A result that was computed from `widened(model)`, in the model's own type.
const value *rounded_like(specialiser *s, const value *v, const value *model);
const value *builtin_half(specialiser *s, const builtin_call *call);
const value *builtin_tf32(specialiser *s, const builtin_call *call);
const value *builtin_bits(specialiser *s, const builtin_call *call);
const value *builtin_random(specialiser *s, const builtin_call *call);

// builtins.c
const builtin *search_builtins(const builtin *table, size_t count, const char *name);
const char *argument_name(specialiser *s, const builtin_call *call, int index);
// Of this rank, or of any if it is 0.
const value *array_argument(specialiser *s, const builtin_call *call, int index, int rank);
const value *function_argument(specialiser *s, const builtin_call *call, int index);
// The index of the string among `choices`, which end in NULL; 0 if the option is not given.
int string_option(specialiser *s, const builtin_call *call, option which, const char *const *choices);
bool bool_option(specialiser *s, const builtin_call *call, option which, bool usual);
extern const char *const option_names[OPTION_COUNT];
// The arguments from..to as a valid shape.
ir_values size_arguments(specialiser *s, const builtin_call *call, int from, int to);

// arrays.c
const value *fill_array(specialiser *s, ir_values sizes, const value *v);
const value *stack_values(specialiser *s, values items);
const value *builtin_iota(specialiser *s, const builtin_call *call);
const value *builtin_fill(specialiser *s, const builtin_call *call);
const value *builtin_tabulate(specialiser *s, const builtin_call *call);
const value *builtin_map(specialiser *s, const builtin_call *call);
const value *builtin_len(specialiser *s, const builtin_call *call);
const value *builtin_reshape(specialiser *s, const builtin_call *call);
const value *builtin_concat(specialiser *s, const builtin_call *call);
const value *builtin_unzip(specialiser *s, const builtin_call *call);

// axes.c
// A constant from -rank to rank - 1, as one from 0.
int axis_of(specialiser *s, const value *v, int rank);
// A bit for each axis that the call's `axis` names, which may be a tuple; all of them if it has none.
unsigned axes_option(specialiser *s, const builtin_call *call, int rank);
// `order` has the array's axis for each of the result's.
const value *permuted(specialiser *s, const value *array, const int *order);
const value *moved_axis(specialiser *s, const value *array, int from, int to);
const value *reshaped(specialiser *s, const value *array, ir_values sizes);
const value *flattened(specialiser *s, const value *array);
// Applies a function that has BUILTIN_REDUCES or BUILTIN_RUNS.
const value *apply_along_axes(specialiser *s, const builtin_call *call);
const value *builtin_transpose(specialiser *s, const builtin_call *call);
const value *builtin_flip(specialiser *s, const builtin_call *call);
const value *builtin_roll(specialiser *s, const builtin_call *call);
const value *builtin_pad(specialiser *s, const builtin_call *call);

// vectors.c
// The type that a struct has as an array's element; NULL if it cannot be one.
const lang_type *packed_type(specialiser *s, const ast *declared, bool is_field);
const lang_type *unpacked_type(specialiser *s, const lang_type *type);
bool holds_vectors(const lang_type *type);
// Between an array, and a vector or an array of vectors that has its last axes.
const value *as_vectors(specialiser *s, const value *array, const lang_type *vector);
const value *from_vectors(specialiser *s, const value *v);
// The value in another form of its type.
const value *repacked(specialiser *s, const value *v, const lang_type *type);
// With its structs as they are in an array's element, where they can be one.
const value *packed(specialiser *s, const value *v);

// overloads.c: NULL if the program has none for these operands.
const value *apply_own_operator(specialiser *s, ir_op op, const char *name, values args);

// composite.c
bool has_complex(values args);
// `op` is IR_CONST for a function that has none.
const value *apply_complex(specialiser *s, ir_op op, const char *name, values args);
// The first takes what can have the type `part`, and the second any number.
const value *real_as_complex(specialiser *s, const value *v, const lang_type *part, const char *what);
const value *convert_to_complex(specialiser *s, const value *v, const lang_type *part);
const value *builtin_complex(specialiser *s, const builtin_call *call);
const value *builtin_of_complex(specialiser *s, const builtin_call *call);
const value *builtin_math(specialiser *s, const builtin_call *call);

// contraction.c
const value *apply_matmul(specialiser *s, const char *name, values args);
const value *builtin_dot(specialiser *s, const builtin_call *call);
const value *builtin_matmul(specialiser *s, const builtin_call *call);
const value *builtin_outer(specialiser *s, const builtin_call *call);
const value *builtin_einsum(specialiser *s, const builtin_call *call);

// statistics.c
const value *builtin_sum(specialiser *s, const builtin_call *call);
const value *builtin_prod(specialiser *s, const builtin_call *call);
const value *builtin_mean(specialiser *s, const builtin_call *call);
const value *builtin_variance(specialiser *s, const builtin_call *call);
const value *builtin_linspace(specialiser *s, const builtin_call *call);
const value *builtin_searchsorted(specialiser *s, const builtin_call *call);
const value *builtin_top_k(specialiser *s, const builtin_call *call);

// monoid.c. Both take an `op` region that has just been closed.
void refuse_if_not_associative(specialiser *s, const ir_region *op, const char *user);
// Constants that are surely neutral, those of `start` if it is; or none.
ir_values find_neutral(specialiser *s, const ir_region *op, ir_values start);

// totals.c
// Where a factor is read, for the indices of a total and of its term.
typedef ir_values (*term_indices)(specialiser *s, const void *data, int factor, ir_values outer, ir_values inner);
// For each index of `outer`, the sum over `inner` of the product of one or two arrays of numbers. Without `indices_of`
// they are read at the inner indices.
const value *total_of(specialiser *s, values factors, ir_values outer, ir_values inner, term_indices indices_of,
                      const void *data);
// The sums of a vector's prefixes.
const value *running_totals(specialiser *s, const value *terms);
// `wide` as a total of elements of this type.
const value *loose_total(specialiser *s, const value *wide, ir_type element);
// Unless it wraps, a total that does not fit is a run-time error.
const value *total_as(specialiser *s, const value *total, ir_type type, bool wraps);
const value *narrowed_total(specialiser *s, const value *wide, ir_type type);

// parallel.c
// The closed `op` region that calls `function` on two elements of this type.
ir_region *operator_region(specialiser *s, const value *function, const lang_type *element, const char *user);
// Closes the open body, which has computed `term`, and reduces over it.
ir_value *close_reduction(specialiser *s, ir_values space, ir_op op, ir_value *term);
const value *builtin_reduce(specialiser *s, const builtin_call *call);
const value *builtin_fold(specialiser *s, const builtin_call *call);
const value *builtin_total(specialiser *s, const builtin_call *call);
const value *builtin_extreme_place(specialiser *s, const builtin_call *call);
const value *builtin_filter(specialiser *s, const builtin_call *call);
const value *builtin_histogram(specialiser *s, const builtin_call *call);
const value *builtin_scatter(specialiser *s, const builtin_call *call);
const value *builtin_sort(specialiser *s, const builtin_call *call);

// derivatives.c
const value *builtin_grad(specialiser *s, const builtin_call *call);
const value *builtin_jvp(specialiser *s, const builtin_call *call);
const value *builtin_vjp(specialiser *s, const builtin_call *call);
const value *builtin_stop_gradient(specialiser *s, const builtin_call *call);

// rules.c. The first two give NULL where the call is to be inlined as usual.
// Of the current frame's function, whose parameters are bound.
const value *call_if_ruled(specialiser *s, const value *function);
// The rules are declarations, or NULL.
const value *call_by_rule(specialiser *s, const value *function, values args, const ast *jvp, const ast *vjp);

// rule_checks.c
// Checks the types of a function's rules, on samples.
void check_rules(specialiser *s, const ast *function, values args, const value *result);
// For a callee from lang_rule.
const value *apply_rule_callee(specialiser *s, const lang_callee *callee, values args);
// One that can resolve the callee's types. A rule's type parameters are all f64.
specialiser *specialiser_for(ir_builder *b, const lang_callee *callee);

// ranks.c
const value *builtin_rank(specialiser *s, const builtin_call *call);
const value *builtin_distribute(specialiser *s, const builtin_call *call);
const value *builtin_collect(specialiser *s, const builtin_call *call);
const value *builtin_shift(specialiser *s, const builtin_call *call);
const value *builtin_allreduce(specialiser *s, const builtin_call *call);

// generic.c
const builtin *find_generic_builtin(const char *name);

// ptx.c
const value *builtin_ptx(specialiser *s, const builtin_call *call);

// library.c
const builtin *find_internal_builtin(const char *name);
bool has_internal(specialiser *s, const char *file, const char *function);
// Calls a function of std/internal/FILE.hone, for a built-in function that is written in Hone.
const value *call_internal(specialiser *s, const char *file, const char *function, values args);

#endif
