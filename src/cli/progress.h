// A line on the terminal that says what a long run is doing and for how long. Short runs and pipes never see it.
#ifndef HONE_CLI_PROGRESS_H
#define HONE_CLI_PROGRESS_H

#include <stdbool.h>

// Starts or renames the activity, as in progress_show("reading", path).
void progress_show(const char *activity, const char *subject);
// Erases the line. Call it before writing to standard output.
void progress_end(void);
// Prints a line to standard error without mixing it with the progress line.
void progress_message(const char *prefix, const char *message, int length);
// Makes the calls above do nothing, or ends that.
void progress_mute(bool mutes);
// Erases the line from a signal handler.
void progress_abandon(void);

#endif
