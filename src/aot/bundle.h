// The bytes that a build for a GPU holds: the program's files, and its modules as the device compiled them.
//
// They are a list of fields, each a length of 8 bytes, low byte first, then that many bytes and a NUL: the format's
// name, Hone's version, `exact` or `fast`, and then records. A file is `file`, its path, the number of the first record
// of the same file, and its text. A tuning is `tuning` and the text of its file.
// A module is `module`, the device's identity, its source and its binary.
#ifndef HONE_AOT_BUNDLE_H
#define HONE_AOT_BUNDLE_H

#include "device/engine/cache.h"
#include "lang/holes.h"
#include "store/tuning.h"

// `tuned` may be NULL. The files already hold its filling.
void bundle_start(text *out, const lang_origin *origin, const tuning *tuned, bool exact);
void bundle_add_module(text *out, const cache_key *key, const device_binary *binary);

#endif
