// Runs a function at fixed sizes on unknown elements, so that each result is a term. A branch on unknowns runs both
// ways and is merged. Kernels run in one of their possible orders, which stands for all if they have no race.
#ifndef HONE_CHECK_BOUNDED_TRACE_H
#define HONE_CHECK_BOUNDED_TRACE_H

#include "check/property.h"
#include "check/solver/solver.h"

// A known integer or bool is a word; all else is a term.
typedef struct cell {
  term *term;
  union {
    ir_word word;
    struct version *array;
  };
} cell;

// An array's elements. An update hands them on to the new version, and the old one remembers the difference.
typedef struct version {
  cell *cells;
  int64_t count;
  struct version *newer;
  int64_t changed;
  cell old;
  int atomic_kind;              // of a reference: 1 + the kind of its first atomic update
  const struct touch **touches; // of a reference, by element: its latest access
} version;

// The elements that an access may reach, each with the condition that it does.
typedef struct reached {
  int64_t place;
  term *condition;
} reached;
typedef LIST(reached) reached_list;

// Which thread is running, and how many barriers have been passed.
typedef struct tracer_place {
  int64_t block, barriers;
  int thread;
} tracer_place;

typedef struct tracer {
  term_pool *pool;
  solver *solver;
  const checked_function *function;
  int64_t *work; // counts down
  bool unwinds;  // a WHILE that depends on parameters is followed, instead of their being fixed
  cell *cells;   // by value
  cell *locals;  // the running thread's, by value less `first_local`
  int first_local, kernel_depth;
  term *guard;                     // under which the running code runs
  term *admitted;                  // the function's `requires`
  term *faults[PROPERTY_NONE + 1]; // for each property, whether a CHECK fails
  const ir_node *certain_fault;    // a CHECK that fails for all elements ends the job
  term *unfixed;                   // so does a term that had to be known, but depends on scalar parameters
  // If set, it gives the value of a term that has to be known, and a FOR with unknown bounds takes each possible turn
  // under a guard. Races and reads of unwritten shared memory are then among the faults.
  ir_word (*fix)(void *data, term *value);
  void *fix_data;
  tracer_place place;
  bool launches;
  bool steered; // unknowns decide which elements a kernel reaches
} tracer;

// `inputs` has a cell for each parameter.
void trace_run(tracer *t, const cell *inputs);

static inline cell *trace_slot(const tracer *t, const ir_value *value) {
  return value->region->depth >= t->kernel_depth ? &t->locals[value->id - t->first_local] : &t->cells[value->id];
}
static inline cell trace_get(const tracer *t, const ir_value *value) { return *trace_slot(t, value); }

static inline cell cell_of(term *value) {
  return term_is_const(value) && !term_is_float(value) ? (cell){.word = value->word} : (cell){.term = value};
}
static inline term *cell_term(term_pool *p, ir_type type, cell value) {
  return value.term ? value.term : term_const(p, type, value.word);
}

void trace_spend(tracer *t, int64_t work);
void trace_fault(tracer *t, const ir_node *node, term *fails);
void trace_node(tracer *t, const ir_node *node);
void trace_region(tracer *t, const ir_region *region);
// The term's value from `fix`; without that, it gives up.
ir_word trace_need(tracer *t, term *value, const ir_node *node);
// The value of an integer or bool that must not depend on unknowns.
int64_t trace_known(tracer *t, const ir_value *value);
cell trace_apply(tracer *t, ir_op op, ir_type type, cell a, cell b);
cell trace_select(tracer *t, term *condition, ir_type type, cell yes, cell no);
cell trace_opaque(tracer *t, ir_type type);
// These move a loop to its first or its next turn, and give whether that runs.
cell trace_enter(tracer *t, const ir_node *loop);
cell trace_advance(tracer *t, const ir_node *loop);

// trace_array.c
version *version_new(tracer *t, int64_t count);
cell *version_cells(tracer *t, version *array);
version *version_copy(tracer *t, version *array);
int64_t trace_count(tracer *t, const ir_value *array);
// The element that the node's indices name; and a change of it, where the condition holds, to op(old, given), or to
// `given` if op is IR_CONST.
cell trace_load(tracer *t, const ir_node *node);
void trace_store(tracer *t, const ir_node *node, cell *cells, term *condition, ir_op op, cell given);
reached_list trace_reach(tracer *t, const ir_node *node, term *condition);
void trace_array_node(tracer *t, const ir_node *node);

// trace_race.c: notes a LOAD, STORE or ATOMIC.
void trace_touch(tracer *t, const ir_node *node);

// trace_kernel.c
void trace_launch(tracer *t, const ir_node *node);
void trace_access(tracer *t, const ir_node *node);

#endif
