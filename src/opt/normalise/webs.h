// The versions of an array that a loop carries, through one turn, and the nodes that read and write them.
#ifndef HONE_OPT_NORMALISE_WEBS_H
#define HONE_OPT_NORMALISE_WEBS_H

#include "opt/normalise/loops.h"

enum { MOST_WRITES = 32, MOST_READS = 256 };

typedef LIST(access) accesses;

typedef struct web {
  const ir_node *loop;
  ir_values versions; // the carried one first
  accesses writes;    // in the order in which they are written; each one's array is its result
  accesses reads;     // without those by which a masked PUT keeps an element
  bool has_loops;     // an inner loop carries it too
  const char *fault;  // why there is no such web, or NULL
} web;

// There is a web if each version is changed at most once on any path, keeps its sizes, and is otherwise only read.
web find_web(const survey *all, const ir_node *loop, int member);
// The version that an UPDATE, PUT or SCATTER changes into `result`; NULL for a TABULATE.
const ir_value *changed_version(const ir_value *result);
// Whether an element that one turn writes may be read in a later one; then `read` is such a read.
bool has_flow_dependence(dependences *d, const web *w, const ir_node *loop, access *read);

#endif
