# Writes OUTPUT, a C file that holds FILES (paths below ROOT, separated by `|`) for base/embedded.h.
string(REPLACE "|" ";" files "${FILES}")
set(arrays "")
set(rows "")
set(number 0)
foreach(path IN LISTS files)
  file(READ "${ROOT}/${path}" hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char file${number}[] = {${bytes}0};\n")
  string(APPEND rows "  {\"${path}\", (const char *)file${number}, .length = sizeof file${number} - 1},\n")
  math(EXPR number "${number} + 1")
endforeach()
file(WRITE "${OUTPUT}" "#include <string.h>\n#include \"base/embedded.h\"\n${arrays}
static const source_file files[] = {\n${rows}  {0}};
const source_file *embedded_file(const char *path) {
  for (const source_file *file = files; file->path; file++)
    if (strcmp(file->path, path) == 0) return file;
  return NULL;
}\n")
