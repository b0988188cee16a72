// CSV and its kin.
#ifndef HONE_CLI_IO_TABLE_H
#define HONE_CLI_IO_TABLE_H

#include "cli/io/formats.h"

io_value table_read(job *j, io_content content, io_request *request);

#endif
