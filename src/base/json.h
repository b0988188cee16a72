// Strings as JSON.
#ifndef HONE_BASE_JSON_H
#define HONE_BASE_JSON_H

#include "base/text.h"

// Appends the bytes as a quoted string. What is not UTF-8 becomes U+FFFD, and `<` is escaped, so the result is valid
// JSON and safe inside an HTML script element.
void text_add_json(text *out, const char *start, size_t length);

#endif
