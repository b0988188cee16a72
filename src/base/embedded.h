// Files that the build puts inside the library: std/, the device preludes and the viewer.
#ifndef HONE_BASE_EMBEDDED_H
#define HONE_BASE_EMBEDDED_H

#include "base/failure.h"

// The file with this path from the repository's root, such as "std/prelude.hone", or NULL.
const source_file *embedded_file(const char *path);

#endif
