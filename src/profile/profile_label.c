// Finds the source lines that were fused into a piece of IR.
#include "profile/profile_label.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MOST_SOURCES = 64, MOST_LINE_BYTES = 400 };

const char *quoted_line(job *j, position at) {
  size_t length = 0;
  const char *line = position_line(at, &length);
  return job_string(j, line ? line : "", length < MOST_LINE_BYTES ? length : MOST_LINE_BYTES);
}

static void find_sources(job *j, const ir_node *node, position_list *found) {
  position at = position_origin(node->at);
  bool known = !at.file;
  for (int i = 0; i < found->count && !known; i++)
    known = found->items[i].file == at.file && found->items[i].line == at.line;
  if (!known && found->count < MOST_SOURCES) PUSH(j, *found, at);
  for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
    IR_EACH_NODE(inner, node->regions[slot]) find_sources(j, inner, found);
}

static int by_place(const void *first, const void *second) {
  const position *a = first, *b = second;
  int order = strcmp(a->file->path, b->file->path);
  return order ? order : a->line - b->line;
}

static position_list in_order(position_list found) {
  if (found.count) qsort(found.items, (size_t)found.count, sizeof(position), by_place);
  return found;
}

position_list launch_sources(job *j, const ir_node *launch) {
  position_list found = {0};
  find_sources(j, launch, &found);
  return in_order(found);
}

static engine_label label_of(job *j, const char *name, position_list found) {
  text sources = {.job = j}, lines = {.job = j};
  for (int i = 0; i < found.count; i++) {
    text_printf(&sources, "%s%s:%d", i ? ";" : "", found.items[i].file->path, found.items[i].line);
    text_printf(&lines, "%s%s", i ? "\n" : "", quoted_line(j, found.items[i]));
  }
  return (engine_label){.name = name ? name : "", .sources = text_string(&sources), .lines = text_string(&lines)};
}

engine_label launch_label(job *j, const ir_node *launch) {
  engine_label label =
      label_of(j, launch->attr.flags & IR_LIBRARY ? launch->at.function : launch->attr.text, launch_sources(j, launch));
  label.is_serial = launch->attr.schedule && strcmp(launch->attr.schedule, "serial") == 0;
  return label;
}

engine_label function_label(job *j, const ir_function *function) {
  position_list found = {0};
  IR_EACH_NODE(node, function->body) find_sources(j, node, &found);
  return label_of(j, NULL, in_order(found));
}
