// Walks a function once for all sizes, with one symbolic thread for each kernel and one symbolic turn for each loop,
// and collects formulas that can hold only if it has a fault.
//
// Every fact that the walk assumes is true of any run up to that run's first fault. Whatever it does not follow is an
// unknown with no facts, so an error of precision can cost a proof but never give one.
#ifndef HONE_CHECK_ALL_SIZES_WALK_H
#define HONE_CHECK_ALL_SIZES_WALK_H

#include "check/property.h"
#include "check/solver/solver.h"

// A scalar; or an array's element at the pool's places, with what is known once that element is read.
typedef struct symbol {
  term *value, *fact;
  struct reference *reference;
} symbol;

typedef struct obligation {
  property property;
  const ir_node *node;
  term *fault;
  term *gist;           // follows from that, and may be easier to exclude; or NULL
  suspicion_list cases; // the fault needs one of these to hold, unless there are none
  // For an operator: three operands, the neutral, and the values that it captures.
  term_list witnesses;
  bool is_exact; // the walk has followed all that the operator depends on
} obligation;

typedef struct counter counter;
typedef struct footprint footprint;

// A loop or parallel node of a kernel that the walk does not unroll.
typedef struct scope {
  const struct scope *outer;
  term *turn; // an unknown that tells its turns apart, or NULL
  bool open;
  int first_term;   // its unknowns are no older
  counter *counter; // at which it fills a list, or NULL
} scope;

typedef struct reference {
  const ir_value *value;
  bool shared;
  // Loads are taken to give `initial`, or in shared memory what a loop has appended. It is confirmed after the kernel.
  bool is_followed;
  symbol initial;
  term *sizes[IR_MAX_RANK];
} reference;

typedef struct access {
  const reference *reference;
  const ir_node *node;
  term *indices[IR_MAX_RANK];
  term *stored, *loaded;
  bool sees_all; // a load by the last thread
  term *path;    // the branches taken since the kernel began
  term *known;   // those, and all other facts
  term *phase;   // names the last barrier
  const scope *scope;
  const footprint *footprint; // of a store to shared memory, with the earlier ones that are like it; or NULL
} access;

// A FENCE outside all scopes, after so many accesses.
typedef struct fence {
  int accesses;
  term *path;
} fence;

// The numbers that an `atomic_add` draws, counted from the element's first value.
typedef struct ticket {
  const access *draw;
  term *is_drawn, *start, *end;
} ticket;

typedef struct run_table {
  const term *of;
  const scope *scope;
  const int64_t *values; // by thread and turn
} run_table;

typedef struct kernel_walk {
  const ir_node *launch;
  int first_term;
  term *ids[IR_ID_COUNT], *shape[IR_ID_COUNT]; // thread and block; grid and block size
  term *thread_number, *thread_count;
  term *before, *is_thread; // what the host knew; that the ids are a thread's
  bool *uniform;            // by value: equal in all of a block's threads that compute it
  bool *uniform_in_lanes;   // the same for a subgroup's
  int phases;
  bool has_phased_loop;
  LIST(ticket) tickets;
  term *drawn; // what holds of those
  LIST(run_table) tables;
} kernel_walk;

typedef struct rank_walk {
  term *rank, *count; // all ranks share the unknowns that are older
  bool *uniform;      // by value: equal on all ranks
  term_list *tables;  // by an unknown's id: the function that gives any rank's, or itself if all share it; or NULL
} rank_walk;

// The rows that a `distribute` has given this rank.
typedef struct slab {
  term *first, *count;
} slab;

typedef struct orbit_member orbit_member;
typedef struct running_sums running_sums;

typedef struct universal {
  int rank;
  term *fact; // holds at any places
} universal;

typedef enum walk_purpose { WALK_SAFETY, WALK_VALUES, WALK_OPERATORS, WALK_WRAPS } walk_purpose;

// A copy of the walker is a snapshot: lists only grow, so assigning it back undoes what was walked since.
typedef struct walker {
  term_pool *pool;
  solver *solver;
  const checked_function *function;
  walk_purpose purpose;
  symbol *symbols; // by value
  term *known;     // all that holds here
  term *gained;    // the part of it that the innermost region has added
  LIST(obligation) obligations;
  LIST(universal) universals;
  term_list hints;  // reads of inputs that a launch's result is expected to make
  int *fuel;        // nodes that may still be walked for the sake of unrolling
  bool hunts;       // loads give what was there first or was stored earlier, which proves nothing but finds inputs
  bool may_not_end; // it has passed a WHILE without following it to its end
  bool rehearses;   // another walk of these nodes has the same obligations, apart from races
  bool is_spec;     // its loops become orbits, which the other function's may follow
  LIST(const orbit_member *) followed;
  const ir_node *strays;  // the last loop of the function that starts on one of those, but was not shown to stay
  const rank_walk *ranks; // or NULL
  LIST(slab) slabs;
  running_sums *sums; // NULL unless this is the thorough walk, which follows totals and what kernels store
  kernel_walk *kernel;
  LIST(access) accesses;
  LIST(fence) fences;
  term *path, *phase;
  const scope *scope;
} walker;

// walk.c. `inputs` has an unknown for each parameter: a scalar, or a function of an array's indices.
walker walk_begin(term_pool *p, solver *s, const checked_function *function, walk_purpose purpose, term *const *inputs);
term **walk_inputs(term_pool *p, const ir_function *function);
// The same, with the bounds of the `requires` in the integers' intervals, so that less arithmetic seems to wrap.
term **walk_admitted_inputs(term_pool *p, solver *s, const checked_function *function);
// Walks as far as the end of the function's `requires`.
walker walk_requires(term_pool *p, solver *s, const checked_function *function, term *const *inputs);
// What must hold of inputs that meet the function's `requires`.
term *walk_admission(term_pool *p, solver *s, const checked_function *function, term *const *inputs);
// The same, with what it says of their first elements.
term *walk_admission_of_first(term_pool *p, solver *s, const checked_function *function, term *const *inputs);
void walk_region(walker *w, const ir_region *region);
symbol walk_symbol(walker *w, const ir_value *value);
static inline term *walk_term(walker *w, const ir_value *value) { return walk_symbol(w, value).value; }
static inline void walk_bind(walker *w, const ir_value *value, symbol meaning) { w->symbols[value->id] = meaning; }
void walk_terms(walker *w, ir_values values, term **terms);
void walk_assume(walker *w, term *fact);
void walk_assume_count_fits(walker *w, const ir_value *array); // of elements, as in any array that exists
// For a fault of a kernel that is arithmetic on indices alone, a formula without the facts that its threads have
// gained.
term *walk_gist(walker *w, term *fault);
void walk_oblige(walker *w, property broken, const ir_node *node, term *fault);
// A new unknown for the value, and the same with no value of its own.
symbol walk_unknown(walker *w, const ir_value *value);
term *walk_fresh(walker *w, ir_type type, bool uniform, interval range);
symbol walk_merge(walker *w, term *condition, symbol yes, symbol no);

// Code that runs only under a condition. Leaving gives the facts that it gained.
typedef struct branch {
  term *known, *gained, *path;
} branch;
branch walk_enter(walker *w, term *condition);
term *walk_leave(walker *w, branch outer);

// walk_array.c
term *walk_read(walker *w, symbol array, term *const *indices, int rank);
// Reads the indices of an INDEX, UPDATE, LOAD, STORE or ATOMIC.
void walk_indices(walker *w, const ir_node *node, term **indices);
void walk_array_node(walker *w, const ir_node *node);

// walk_loop.c
void walk_loop(walker *w, const ir_node *node);

// invariant.c: guesses about a loop's carried values, which are dropped until the rest prove one another.
typedef struct invariants invariants;
invariants *invariants_guess(walker *w, const ir_node *loop, const symbol *starts);
void invariants_forget(invariants *set, int carried);
bool invariants_keep_start(const invariants *set, int carried);
// The wide amount by which a carried value moves each turn, or NULL.
term *invariants_step(const invariants *set, int carried);
term *invariants_at(walker *w, const invariants *set, const symbol *state, term *turn);
// Drops those that may not hold of `state` under the condition; true if there were any.
bool invariants_prune(walker *w, invariants *set, term *condition, const symbol *state, term *turn);

// walk_kernel.c
void walk_launch(walker *w, const ir_node *node);
void walk_kernel_node(walker *w, const ir_node *node);
// Obliges the threads that reach a node with waits inside to agree on `decisive`, the meaning of `value` if not NULL.
void walk_agree(walker *w, const ir_node *node, const ir_value *value, term *decisive);
// `t` for another thread: of the same block if `level` is LEVEL_THREAD. Each of `also` is translated in place.
term *walk_other_thread(walker *w, term_level level, term *t, term **also, int count);

// footprint.c. The first is for a store that is about to be listed.
const footprint *footprint_of(walker *w, const access *store);
// With those of the stores that are like it, a formula that holds if none has reached what is read; or NULL.
term *footprint_misses(walker *w, const access *store, const access *read);
// The cases of a race in a phase, or between blocks if that is NULL.
suspicion_list footprint_races(walker *w, const reference *target, term *phase);

// tickets.c, once a kernel has been walked. Gives at least all that it adds to any element of a global array, or NULL.
term *tickets_note(walker *w, const reference *target);
term *tickets_of_all(walker *w); // the wide number of the launch's threads
symbol tickets_result(walker *w, const reference *target, term *total, symbol unknown);
// Like walk_other_thread, for a thread that differs from this one, and with what the two threads' tickets then say.
term *tickets_of_other_thread(walker *w, term_level level, term *t, term **also, int count);

// walk_ranks.c. The function's last two parameters are the number of ranks and the rank, whose inputs it replaces.
walker walk_begin_on_ranks(term_pool *p, solver *s, const checked_function *function, walk_purpose purpose,
                           term **inputs);
void walk_collective(walker *w, const ir_node *node);
void walk_ranks_agree(walker *w, const ir_node *node, const ir_value *value, term *decisive);
// Says that all ranks have the same value for a new unknown.
void walk_share(walker *w, term *variable);

// uniform.c: by value, whether it is equal for all who run the region with their own `ids`, or for a subgroup of them.
bool *walk_find_uniform(job *j, const ir_function *function, const ir_region *region, ir_values ids, bool in_lanes);

// witness.c: a formula that holds if no run of the store reaches the element `at`; in shared memory, before now.
term *witness_misses(walker *w, const access *store, term *const *at);
// The array that a launch leaves in a reference. Gives up on a launch whose loads may see its stores.
symbol witness_result(walker *w, const reference *target);
term *witness_shared_value(walker *w, const access *load, term *unknown);
void witness_confirm_loads(walker *w);
// Whether no write to a global array comes before a plain load of the same element.
bool witness_reads_first(walker *w, const reference *target);
// A guess of the run of a global store that reaches the places. Gives a formula that implies that it does, and what it
// stores there; either may still have unknowns of the kernel. The thread is taken to be the one that `like` suggests.
term *witness_writer(walker *w, const access *store, const access *like, term **value);

#endif
