// The formats of tables, which differ only in the separator that is written.
#include "cli/io/table.h"

#include "cli/io/fields.h"

enum { LARGEST_FILE = 1 << 30 };

static void write_table(job *j, FILE *stream, const io_output *output) {
  const io_value *value = output->value;
  char separator = output->format == &io_tsv ? '\t' : output->format == &io_txt ? ' ' : ',';
  io_fields fields = io_split_value(j, value, "");
  const io_array *first = fields.count ? &fields.items[0].array : &value->array;
  bool fits = first->rank <= (value->is_record ? 1 : 2);
  for (int i = 0; i < fields.count; i++)
    fits &= fields.items[i].array.rank == first->rank && io_count(&fields.items[i].array) == io_count(first);
  if (!fits)
    IO_REFUSE(j, "%s: a table holds at most two axes, or fields of one length; use .npy, .npz or .json", output->name);
  int64_t rows = first->rank ? first->sizes[0] : 1;
  int64_t columns = value->is_record ? fields.count : first->rank == 2 ? first->sizes[1] : 1;
  for (int i = 0; value->names && i < columns; i++)
    fprintf(stream, "%s%c", fields.items[i].name, i + 1 < columns ? separator : '\n');
  for (int64_t i = 0; i < rows && !ferror(stream); i++)
    for (int64_t k = 0; k < columns; k++) {
      char number[NUMBER_TEXT];
      io_format_typed(number, value->is_record ? &fields.items[k].array : first,
                      value->is_record ? i : i * columns + k);
      fputs(number, stream);
      putc(k + 1 < columns ? separator : '\n', stream);
    }
}

#define TABLE_FORMAT(known)                                                                                            \
  { known, LARGEST_FILE, .has_fields = true, .is_text = true, .read = table_read, .write = write_table }

const io_format_entry io_csv = TABLE_FORMAT(".csv "), io_tsv = TABLE_FORMAT(".tsv "), io_txt = TABLE_FORMAT(".txt ");
