// The text of run-time errors and prints, which is the same on every device.
#include <string.h>

#include "ir/ir.h"

bool ir_report(failure *why, position at, const char *message, const ir_type *types, const ir_word *values) {
  char line[FAILURE_TEXT / 2];
  size_t used = 0;
  for (int next = 0; *message && used + NUMBER_TEXT < sizeof line; message++) {
    if (message[0] == '{' && message[1] == '}' && next < IR_CHECK_VALUES) {
      ir_word_format(line + used, types[next], values[next]);
      used += strlen(line + used);
      next++;
      message++;
    } else {
      line[used++] = *message;
      message += message[0] == '{' && message[1] == '{';
    }
  }
  line[used] = '\0';
  return fail_at(why, FAILURE_RUN, at, "%s", line);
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
