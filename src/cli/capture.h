// Profiles as `hone view` reads them.
#ifndef HONE_CLI_CAPTURE_H
#define HONE_CLI_CAPTURE_H

#include "cli/io/file.h"

// Refuses what is no CSV capture, with the line. The page checks the `detail` column, and with it the format's version.
void cli_check_capture(job *j, io_content content);

#endif
