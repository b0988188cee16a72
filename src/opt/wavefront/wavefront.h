// Wavefronts: a nest in which a cell needs the cells above it and to its left runs in parallel along its diagonals.
// Private to this folder.
//
// A turn of the outer loop is a row. Each of its statements is given positions: a line, which is an inner loop or an
// assignment to a stretch, has one for each turn or element; what stands between lines is at one. If nothing needs what
// is further right, once each row is shifted right by `skew` more than the one before, then the nest can be cut into
// tiles, and those on a diagonal are independent.
#ifndef HONE_OPT_WAVEFRONT_WAVEFRONT_H
#define HONE_OPT_WAVEFRONT_WAVEFRONT_H

#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/recurrences.h"
#include "opt/normalise/webs.h"

// Points and lines take turns, with a point at each end.
typedef struct statement {
  const ir_node *first, *end; // a point's nodes
  const ir_node *line;        // a FOR or a PUT; NULL for a point
  const ir_node *source;      // the TABULATE that only that PUT reads, or NULL
  int axis;                   // along which the PUT runs
  affine from, to;            // a point is at `from`
} statement;

// A scalar that the rows hand on, as a total or an extreme that one line keeps. Each row keeps its own.
typedef struct tally {
  const ir_node *line;
  int member; // of the line
  recurrence how;
  int leader; // the nest's member that chooses for it, or -1 for a total
} tally;

typedef struct wavefront {
  job *job;
  const opt_target *target;
  const survey *all;
  const ir_node *loop;
  LIST(statement) statements;
  web *webs;      // by member
  tally *tallies; // by member
  int skew;
} wavefront;

// skew.c: whether the FOR is such a nest. Fills in the rest.
bool find_wavefront(wavefront *w, const ir_node *loop);
// The number of the statement that a node inside the loop is in.
int statement_of(const wavefront *w, const ir_node *node);

// rows.c: makes one array of the two rows between which a nest goes back and forth. The function itself if it has none.
opt_pass pair_rows;

#endif
