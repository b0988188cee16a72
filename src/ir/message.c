// The text of run-time errors and prints, which is the same on every device.
#include <stdio.h>
#include <string.h>

#include "ir/ir.h"

bool ir_report(failure *why, position at, const char *message, const ir_type *types, const ir_word *values) {
  char line[FAILURE_TEXT / 2];
  size_t used = 0;
  for (int next = 0; *message && used + NUMBER_TEXT < sizeof line; message++) {
    bool is_float = strncmp(message, "{f}", 3) == 0;
    if ((is_float || strncmp(message, "{}", 2) == 0) && next < IR_CHECK_VALUES) {
      ir_type type = !is_float ? types[next] : types[next] == IR_U32 ? IR_F32 : IR_F64;
      ir_word_format(line + used, type, values[next++]);
      used += strlen(line + used);
      message += 1 + is_float;
    } else {
      line[used++] = *message;
      message += message[0] == '{' && message[1] == '{';
    }
  }
  line[used] = '\0';
  if (why->kind) return false;
  // Further lines come after the source and its caret.
  int first = (int)strcspn(line, "\n");
  fail_at(why, FAILURE_RUN, at, "%.*s", first, line);
  used = strlen(why->text);
  snprintf(why->text + used, sizeof why->text - used, "%s", line + first);
  return false;
}

static void format_axis(text *out, const ir_printed *value, int axis, int64_t *next) {
  if (axis == value->rank || axis == IR_MAX_RANK) {
    char number[NUMBER_TEXT];
    ir_word_format(number, value->type, ir_word_load(value->type, value->elements, (*next)++));
    text_add(out, number);
    return;
  }
  text_add(out, "[");
  for (int64_t i = 0; i < value->sizes[axis]; i++) {
    if (i) text_add(out, ",");
    format_axis(out, value, axis + 1, next);
  }
  text_add(out, "]");
}

void ir_format_print(text *out, const char *format, const ir_printed *values) {
  for (; *format; format++) {
    if (format[0] == '{' && format[1] == '}') {
      int64_t next = 0;
      format_axis(out, values++, 0, &next);
      format++;
    } else {
      text_append(out, format, 1);
      format += format[0] == '{' && format[1] == '{';
    }
  }
}
