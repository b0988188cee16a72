// The places in another language's files that generated source stands for.
#ifndef HONE_LANG_ORIGINS_H
#define HONE_LANG_ORIGINS_H

#include "base/job.h"

// One for each line of the text, or NULL if it names none.
const position *find_origins(job *j, const char *text);

#endif
