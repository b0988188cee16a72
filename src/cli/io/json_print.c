// Prints values as JSON.
#include "cli/io/json.h"

// A shortened array is one of more than LONG elements; each of its axes keeps EDGE items at either end.
enum { LONG = 200, EDGE = 3 };

static void print(FILE *stream, const io_value *value, bool shorten, int axis, int64_t index) {
  const io_array *array = &value->array;
  if (axis < array->rank) {
    int64_t size = array->sizes[axis];
    bool cut = shorten && size > 2 * EDGE + 1 && (size > LONG || io_count(array) > LONG);
    putc('[', stream);
    for (int64_t i = 0; i < size && !ferror(stream); i++) {
      if (i) putc(',', stream);
      if (cut && i == EDGE) {
        fputs(" ... ,", stream);
        i = size - EDGE;
      }
      print(stream, value, shorten, axis + 1, index * size + i);
    }
    putc(']', stream);
  } else if (value->is_record) {
    putc(value->names ? '{' : '[', stream);
    for (int i = 0; i < value->count; i++) {
      if (i) putc(',', stream);
      if (value->names) fprintf(stream, "\"%s\":", value->names[i]);
      print(stream, &value->members[i], shorten, axis, index);
    }
    putc(value->names ? '}' : ']', stream);
  } else {
    char number[NUMBER_TEXT];
    io_format(number, array, index);
    fputs(number, stream);
  }
}

void io_json_print(FILE *stream, const io_value *value, bool shorten) {
  print(stream, value, shorten, 0, 0);
  putc('\n', stream);
}
