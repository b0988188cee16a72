// Prints values as JSON.
#include "cli/io/json.h"

// A shortened array is one of more than LONG elements; each of its axes keeps EDGE items at either end.
enum { LONG = 200, EDGE = 3 };

static void print(FILE *stream, const io_value *value, json_style style, int axis, int64_t index) {
  const io_array *array = &value->array;
  if (axis < array->rank) {
    int64_t size = array->sizes[axis];
    bool cut = style == JSON_SHORT && size > 2 * EDGE + 1 && (size > LONG || io_count(array) > LONG);
    putc('[', stream);
    for (int64_t i = 0; i < size && !ferror(stream); i++) {
      if (i) putc(',', stream);
      if (cut && i == EDGE) {
        fputs(" ... ,", stream);
        i = size - EDGE;
      }
      print(stream, value, style, axis + 1, index * size + i);
    }
    putc(']', stream);
  } else if (value->is_record) {
    putc(value->names ? '{' : '[', stream);
    for (int i = 0; i < value->count; i++) {
      if (i) putc(',', stream);
      if (value->names) fprintf(stream, "\"%s\":", value->names[i]);
      print(stream, &value->members[i], style, axis, index);
    }
    putc(value->names ? '}' : ']', stream);
  } else {
    char number[NUMBER_TEXT];
    (style == JSON_TYPED ? io_format_typed : io_format)(number, array, index);
    fputs(number, stream);
  }
}

void io_json_print(FILE *stream, const io_value *value, json_style style) {
  print(stream, value, style, 0, 0);
  putc('\n', stream);
}

void io_json_print_lines(FILE *stream, const io_value *value) {
  if (!value->array.rank) io_json_print(stream, value, JSON_TYPED);
  for (int64_t i = 0; value->array.rank && i < value->array.sizes[0] && !ferror(stream); i++) {
    print(stream, value, JSON_TYPED, 1, i);
    putc('\n', stream);
  }
}
