// Adds to a module's kernels the helpers that they name, from the templates in the preludes.
//
// A prelude is a list of sections, each after a line such as
//
//   //@ OP=min|max T=float if exact
//
// which offers min_f32, max_f32, min_f64 and max_f64: one pattern for each word of the name. A pattern lists words,
// types or classes of types, and may bind the word to a placeholder. The first section that matches is copied with its
// placeholders replaced, also as words within names, after the helpers that it names in turn. Sections called `start`
// open every module.
//
// The last word is a type. Binding it to T also binds U and I (unsigned and signed, of its size), W (unsigned, and safe
// from promotion), TWICE (of twice its size), BITS, LOWEST, HIGHEST, SUFFIX (libm's `f`), REGISTER (the machine's
// bytes) and WHOLE (the vector that fills those; the condition `whole` says that V does). Binding it to V matches a
// vector such as f32x8, and binds those for its element, and also:
//   VECTOR (GLSL's name), LANES, BYTES and NUMBERS (0, 1, 2 and so on);
//   UV, IV, TWICEV, AV (of the type bound to A), BOOLV and WORDV (of i32), with as many lanes;
//   M, the integer vector that holds a mask, and ME, its element.
#ifndef HONE_EMIT_LINK_H
#define HONE_EMIT_LINK_H

#include "emit/emit.h"

// `preludes` are paths in order of preference, and end in NULL.
const char *emit_link(job *j, const char *const *preludes, const emit_options *options, const char *kernels);

#endif
