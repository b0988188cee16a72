// Asks Z3 about terms.
#ifndef HONE_CHECK_SOLVER_SOLVER_H
#define HONE_CHECK_SOLVER_SOLVER_H

#include "check/terms/term.h"

typedef struct solver solver;

// NULL without memory.
solver *solver_open(void);
void solver_close(solver *s);
// Cuts the running query short if its pool's deadline has passed. Another thread must call this now and then.
void solver_watch(solver *s);

typedef enum answer { ANSWER_NEVER, ANSWER_MAYBE, ANSWER_UNDECIDED } answer;

// Integers are quick for indices, but know products and bitwise operations only by some of their laws. Bit vectors
// are exact. Both leave floats' functions uninterpreted, so only a run can confirm an ANSWER_MAYBE.
typedef enum encoding { ENCODE_INTEGERS, ENCODE_BITS } encoding;

// In Z3's units of work, which unlike time do not depend on the machine.
enum { EFFORT_SMALL = 300000, EFFORT_USUAL = 3000000, EFFORT_LARGE = 20000000 };

typedef struct query {
  term *formula;
  encoding encoding;
  unsigned effort;
  term_list wanted;
  ir_word *values;             // after ANSWER_MAYBE, those of `wanted` in a model
  unsigned work;               // then, what its lemmas on products have cost
  bool (*hides)(const term *); // the operations that stay uninterpreted; may be NULL
  bool is_patient;             // lemmas on products may take several times the effort
} query;

// Whether the formula can hold.
answer solver_ask(solver *s, term_pool *p, query *q);
// Whether it cannot, by whichever encoding shows that.
bool solver_excludes(solver *s, term_pool *p, term *formula, unsigned effort);

// The same without bit vectors, which take long to find that it can.
bool solver_excludes_on_integers(solver *s, term_pool *p, term *formula, unsigned effort);
// Like solver_excludes, with a patient query.
bool solver_excludes_patiently(solver *s, term_pool *p, term *formula, unsigned effort);
// The same, but it first leaves arithmetic on data uninterpreted, which is quick where two programs do the same, and
// then still the products of reals, which Z3 cannot be stopped in.
bool solver_excludes_by_form(solver *s, term_pool *p, term *formula, unsigned effort);
static inline bool is_data_arithmetic(const term *t) {
  return t->flags & TERM_HAS_DATA && term_arity(t) && t->op != TERM_AT && t->op != IR_SELECT && t->type != IR_BOOL;
}

// The formula with an unknown for each small size that was chosen by `min` or `max`, where that is a factor or divisor.
term *solver_without_clamps(term_pool *p, term *formula);

// The count of one of the formula's shifts that has few values, and the same in all of a block's threads; or NULL.
term *solver_count_of_shift(term_pool *p, term *formula);

// outline.c. A formula in two parts: what is feared, and what is known there.
typedef struct suspicion {
  term *goal, *facts;
} suspicion;
typedef LIST(suspicion) suspicion_list;
typedef struct outliner outliner;
// A linear one knows only the simplest laws of products, so it soon fails if it does.
typedef enum outline_depth { OUTLINE_LINEAR, OUTLINE_BRIEF, OUTLINE_PATIENT } outline_depth;
outliner *outliner_new(solver *s, term_pool *p, outline_depth depth);
// Whether both cannot hold. It is quick where most facts, and most of how the sizes were chosen, do not matter.
bool outliner_excludes(outliner *o, suspicion s);

// A standing formula over bit vectors, which only grows. It begins with the unknowns whose values are wanted, and only
// those keep to their intervals.
void solver_begin(solver *s, term_pool *p, term_list unknowns);
void solver_assert(solver *s, term_pool *p, term *fact);
// Whether it can hold along with these unknown bools. If so, `values` has those of the wanted unknowns.
answer solver_resume(solver *s, term_pool *p, term_list assumed, ir_word *values);

#endif
