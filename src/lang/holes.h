// A program's holes. Loading gives each mention of a generator a copy of its own, so that each `hole` and `choose` in
// the syntax tree is one unknown. A filled program is the same tree with a value for each.
#ifndef HONE_LANG_HOLES_H
#define HONE_LANG_HOLES_H

#include "lang/lang.h"

// One mention of a generator, and the copy that it names.
typedef struct lang_instance {
  const struct ast *mention, *generator, *copy;
  const struct lang_instance *parent; // the one whose copy holds the mention, or NULL
} lang_instance;

typedef struct lang_hole {
  const struct ast *node, *owner; // and its declaration
  const lang_instance *instance;  // or NULL
  int64_t value;                  // of a `choose`, the index of its choice
  // The rest is for a search. The specialiser sets all but `unknown`.
  ir_value *unknown; // an i64 that stands for it, or NULL for `value`
  bool has_range;
  int64_t least, most;
  bool was_read; // the specialiser has evaluated it
  bool matters;  // and not only for the type of a choice that was not taken
  bool scales_floats;
  const char *cast; // the type that the other choices give to a literal one; "" for a float of any width; or NULL
} lang_hole;

// The i64 that one `minimize` asks for.
typedef struct lang_cost {
  const struct ast *call;
  const ir_value *value;
} lang_cost;

typedef enum sketch_state {
  SKETCH_OPEN,      // what reaches a hole cannot run
  SKETCH_EXPLORING, // every choice is evaluated, so that every hole gets its range
  SKETCH_SEARCHING,
  SKETCH_COSTING, // a search that also collects the costs
  SKETCH_FILLED,  // it no longer changes
} sketch_state;

typedef struct lang_sketch {
  sketch_state state;
  LIST(lang_hole) holes;
  LIST(const lang_instance *) instances;
  bool has_costs;
  LIST(lang_cost) costs; // grows in the specialiser's job
} lang_sketch;

// All that it takes to load a module again, without the disk.
typedef struct lang_origin {
  lang_files files;
  uint64_t library_hash; // of the embedded files that it imports
  const char *answer;    // what its holes were filled with, or NULL
  const struct lang_origin *outer;
} lang_origin;

// Those of the module and its imports. Never NULL.
lang_sketch *lang_sketch_of(const lang_module *module);
const lang_origin *lang_origin_of(const lang_module *module);
const lang_module *lang_load_origin(job *j, const lang_origin *origin);

// Where the user sees it: the hole itself, or the outermost mention of a generator that holds it.
position lang_hole_site(const lang_hole *hole);

// The hole that holds 0 and is the expression or a factor of it, or NULL. Such a term is 0 even beside NaN.
lang_hole *lang_zero_factor(const struct ast *e);

// The holes' values as text; and the filling of a module that was just loaded, false if the text does not fit it. A
// description for lang_restrict may follow the values.
const char *lang_answer(job *j, const lang_sketch *sketch);
bool lang_fill(job *j, const lang_module *module, const char *answer);
// Lets functions run only at some sizes, and their specs at the others. For each, the description has `;`, its name,
// the numbers of axes and of boxes, and then those (see checked_sizes.c). NULL leaves no size to any function that has
// a spec. False if it is malformed.
bool lang_restrict(job *j, const lang_module *module, const char *description);

// The `fn`s of the module and of the files that it imports, without generators.
typedef LIST(const lang_callee *) lang_callees;
lang_callees lang_all_functions(job *j, const lang_module *module);
// For each hole: whether the function or its spec may reach it. NULL if they reach none.
bool *lang_holes_reached(job *j, const lang_sketch *sketch, const lang_callee *callee);
// Whether the first mentions the second, at any depth.
bool lang_uses(job *j, const lang_callee *user, const lang_callee *used);

#endif
