// Reads the comments with which generated source says where it came from: `//: FILE:LINE: TEXT`.
#include "lang/origins.h"

#include <stdlib.h>
#include <string.h>

// Nowhere, if the text between these is no such comment.
static position read_mark(job *j, const char *start, const char *end) {
  for (const char *colon = start; colon < end; colon++) {
    size_t digits = *colon == ':' ? strspn(colon + 1, "0123456789") : 0;
    const char *rest = colon + 1 + digits;
    if (!digits || digits > 9 || *rest != ':') continue;
    rest += 1 + (rest[1] == ' ');
    source_file *file = NEW(j, source_file);
    int line = (int)strtol(colon + 1, NULL, 10);
    *file = (source_file){job_string(j, start, (size_t)(colon - start)), job_string(j, rest, (size_t)(end - rest)),
                          (size_t)(end - rest), .lines_before = line - 1};
    return (position){.file = file, .line = line, .column = 1};
  }
  return (position){0};
}

// Lines are told apart by their files' addresses, so a place that is named again must get the same one.
static position known_as(const position *known, int count, position at) {
  enum { MOST_SEARCHED = 4096 };
  for (int i = count - 1; at.file && i >= 0 && i >= count - MOST_SEARCHED; i--)
    if (known[i].file && known[i].line == at.line && strcmp(known[i].file->path, at.file->path) == 0) return known[i];
  return at;
}

const position *find_origins(job *j, const char *text) {
  static const char lead[] = "//: ";
  if (!strstr(text, lead)) return NULL;
  LIST(position) origins = {0};
  position current = {0};
  for (const char *line = text, *end = text; *end; line = end + 1) {
    end = line + strcspn(line, "\n");
    line += strspn(line, " \t");
    if (strncmp(line, lead, strlen(lead)) == 0)
      current = known_as(origins.items, origins.count, read_mark(j, line + strlen(lead), end));
    PUSH(j, origins, current);
  }
  return origins.items;
}
