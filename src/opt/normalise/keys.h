// Loops that keep something for each key: arrays of which each turn touches only the element that its data choose.
#ifndef HONE_OPT_NORMALISE_KEYS_H
#define HONE_OPT_NORMALISE_KEYS_H

#include "opt/normalise/recurrences.h"

// The members that are such arrays, if the turns of each key need nothing of the others; or 0. It overwrites
// the taints.
taint keyed_members(const survey *all, const ir_node *loop);

#endif
