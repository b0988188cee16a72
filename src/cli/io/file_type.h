// What libmagic says of a file's content. A build without it takes all text for UTF-8.
#ifndef HONE_CLI_IO_FILE_TYPE_H
#define HONE_CLI_IO_FILE_TYPE_H

#include "cli/io/file.h"

// Such as `audio/flac`.
const char *file_media_type(job *j, io_content content);
// For messages, such as `TIFF image data`.
const char *file_description(job *j, io_content content);
// Makes the content UTF-8, without a byte order mark. False if it is no text.
bool file_decode_text(job *j, io_content *content);

#endif
