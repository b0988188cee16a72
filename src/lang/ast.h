// The syntax tree and modules. The parser makes the tree, the resolver annotates it, and then it never changes.
#ifndef HONE_LANG_AST_H
#define HONE_LANG_AST_H

#include "lang/holes.h"

// Limits that keep every recursive walk, here and in later stages, within the stack.
enum { MAX_SOURCE_BYTES = 4 << 20, MAX_NESTING = 256, MAX_HEIGHT = 1200 };

typedef enum ast_kind {
  AST_INTEGER,    // integer
  AST_FLOAT,      // name is its text
  AST_BOOL,       // integer
  AST_STRING,     // name
  AST_NAME,       // name; in a type, that of a struct or type parameter
  AST_SCALAR,     // integer is the ir_type: a type, or the conversion to it
  AST_OPERATOR,   // name, op, items
  AST_AND,        // a && b
  AST_OR,         // a || b
  AST_CHOICE,     // a ? b : c
  AST_RANGE,      // a..b by c; in a subscript, any of them may be NULL
  AST_NAMED,      // name=a, as an argument
  AST_CALL,       // a(items); of a `tune`, integer is the choice
  AST_INDEX,      // a[items]
  AST_FIELD,      // a.name, or a.integer if there is no name
  AST_TUPLE,      // (items): an expression, a type or a pattern
  AST_ARRAY,      // [items]
  AST_HOLE,       // a is a range, or NULL
  AST_LAMBDA,     // (items) => b
  AST_ANY_SIZE,   // `_`
  AST_ARRAY_TYPE, // a[items]
  AST_FN_TYPE,    // fn(items) -> a
  AST_BINDING,    // name: a = b, where both may be NULL: a parameter, a field, or a name in a pattern
  AST_BLOCK,      // { items }
  AST_LET,        // let a: b = c, or var
  AST_SHARED,     // shared a: b
  AST_ASSIGN,     // a = b, or a op= b
  AST_IF,         // if a b else c
  AST_FOR,        // for a in items[0]..items[1] by items[2] b; integer holds its ir_node_flags
  AST_WHILE,      // while a b
  AST_BREAK,
  AST_CONTINUE,
  AST_RETURN,  // return a
  AST_EFFECT,  // the call a
  AST_BARRIER, // the end of a superstep
  AST_LAUNCH,  // launch a(items) grid b block c, or over b; b and c are tuples; integer holds its ir_node_flags
  AST_IMPORT,  // name
  AST_CONST,   // const name: a = b
  AST_STRUCT,  // struct name { items }
  AST_FN,      // fn name(items) -> a requires c implements code->spec b
  AST_KERNEL,  // kernel name(items) b
} ast_kind;

enum ast_flags {
  AST_MUTABLE = 1,   // a `var`, or a `mut` parameter
  AST_SWAPPED = 2,   // `>` and `>=`, whose op is that of `<` and `<=`
  AST_COMPOUND = 4,  // an assignment with an op
  AST_SPMD = 8,      // a function
  AST_EXITS = 16,    // a statement that never lets the next one run
  AST_BINDS = 32,    // a size name where it first appears among the parameters
  AST_FROM_STD = 64, // part of the embedded library, where positions are those of the user's call
  AST_GENERATOR = 128,
  AST_GROUPED = 256,       // in parentheses, which lie outside its span
  AST_OWN = 512,           // a `var` parameter
  AST_STATIC = 1 << 16,    // a loop whose turns are written out for as long as its condition is a constant
  AST_OVERLOAD = 1024,     // a function whose name is an operator
  AST_IN_KERNEL = 1 << 17, // a `kernel fn`
};

// What a name stands for; `slot` tells which one.
typedef enum ast_meaning {
  MEANS_LOCAL,
  MEANS_CAPTURE,
  MEANS_TYPE_PARAMETER,
  MEANS_DECLARATION,
  MEANS_BUILTIN
} ast_meaning;

// Every frame starts with these slots. The last three are bools that a `return`, `break` or `continue` clears.
enum { SLOT_RESULT, SLOT_IN_FUNCTION, SLOT_IN_LOOP, SLOT_IN_TURN, FIRST_SLOT };

typedef struct ast ast;
typedef LIST(ast *) ast_list;
typedef struct builtin builtin;

// An outer variable that a loop assigns to.
typedef struct ast_change {
  const char *name;
  int slot;
  bool resizes;
} ast_change;

// What declarations, lambdas and `fn` types have, since each is evaluated in a frame of its own.
typedef struct ast_code {
  const lang_module *module;
  ast_list type_parameters;
  int type_parameter_count; // of the declaration around it
  ast *spec, *jvp, *vjp;    // names, or NULL
  int slot_count;
  ast_list captures; // names, as the enclosing code sees them
  ast_list uses;     // names of the declarations that a declaration mentions
  // For the search for recursion: the depth on its path, from 1, or -1 afterwards; and the first on the path that this
  // leads to.
  int visit;
  const ast *leads_to;
  bool is_recursive, reaches_recursion;
  const ir_schedule *schedule;
  const struct checked_sizes *checked; // of a function whose filling is only bounded
  const struct token *start;           // of a declaration
} ast_code;

struct ast {
  ast_kind kind;
  unsigned flags;
  position at;
  int from, to; // the span of an expression or a declaration, in bytes; else zeros
  const char *name;
  uint64_t integer;
  ir_op op;
  int height;
  ast *a, *b, *c;
  ast_list items;
  ast_code *code;

  ast_meaning meaning;
  int slot;          // a name's or binding's; a statement's is the number of slots in use before it
  const ast *target; // a name's declaration or binding
  const builtin *builtin;
  LIST(ast_change) changes;
  lang_sketch *sketch; // of a hole or `choose`, whose index there is `slot`, and of `minimize`; NULL in a generator
};

// Whether its body may do what only a kernel's threads can.
static inline bool is_kernel_code(const ast *code) { return code->kind == AST_KERNEL || code->flags & AST_IN_KERNEL; }

struct lang_module {
  const source_file *file;
  bool is_std, is_internal;
  ast_list declarations; // in the order of the source
  ast_list by_name;      // sorted, without the imports and operators
  ast_list operators;
  LIST(const lang_module *) imports;
  const lang_module *outer;
  lang_sketch *sketch; // only the module that a load gives has these two
  lang_origin *origin;
};

struct lang_callee {
  const ast *expression; // a CONST whose value is the function, or NULL
  const ast *code;       // the FN, STRUCT or LAMBDA, where it is plain which
  const char *name;
  int param_count;
  bool traps_nan;
  const ast *ruled; // see lang_rule; `code` then has the seeds among its parameters
  bool is_reverse, is_derived;
};

// parser.c and parse_*.c
ast *new_ast(job *j, ast_kind kind, position at);
void parse_module(job *j, lang_module *module);
// A new tree for the declaration, which is not resolved.
ast *parse_again(job *j, const ast *declaration);
// How tightly an expression binds: LEVEL_LOOSEST for a lambda or `?:`, then the binary operators, then these.
enum { LEVEL_LOOSEST, LEVEL_COMPARISON = 3, LEVEL_SUM = 8, LEVEL_PRODUCT, LEVEL_UNARY, LEVEL_POWER, LEVEL_TIGHTEST };
int binding_level(const ast *e);
// The module's whole text as one expression, in a CONST.
ast *parse_lone_expression(job *j, const lang_module *module);

// resolve.c
void resolve_declaration(job *j, ast *declaration);
void find_recursion(job *j, const ast *declaration);

// holes.c: adds those of a resolved declaration, and of the generators that it mentions.
void find_holes(job *j, lang_sketch *sketch, ast *declaration);

// module.c. Both give NULL if there is none; `at` is where a name that two imports declare is refused.
const ast *find_own_declaration(const lang_module *module, const char *name);
const ast *find_declaration(job *j, const lang_module *module, const char *name, position at);
const source_file *new_source(job *j, const char *path, const char *source, size_t length);

// Loads files with their imports, each once.
typedef struct loaded_file {
  const char *key;
  lang_module *module;
} loaded_file;

typedef struct loader {
  job *job;
  const lang_module *outer;
  LIST(loaded_file) files;
  int finished;                 // so many of the files are ready
  lang_files *recording;        // gets each file that is read, or NULL
  const lang_files *recorded;   // stands in for the disk, or NULL
  const lang_setting *settings; // for the first file
  lang_sketch *sketch;          // gets the holes, or NULL
} loader;

const lang_module *load_internal(loader *l, const char *name);
void index_module(job *j, lang_module *module);

// callee.c: refuses what can be found wrong in a declaration without knowing its callers.
void check_declaration(job *j, const ast *declaration);

// settings.c
const char *with_settings(job *j, const char *path, const char *source, const lang_setting *settings);

// habits.c: what to write instead of a name or a field from NumPy or C, or NULL.
const char *advice_on_name(const char *name);
const char *advice_on_field(const char *name);

// builtins.c
enum builtin_flags {
  BUILTIN_VALUE = 1,      // it is no function: its name alone calls it
  BUILTIN_KERNEL = 2,     // only in kernels
  BUILTIN_SPMD = 4,       // only in `spmd` functions
  BUILTIN_REFERENCES = 8, // it takes references as they are, not copies of them
  BUILTIN_SUBSCRIPT = 16, // only in brackets
  BUILTIN_REDUCES = 32,   // with an axis, it is applied to each line along that; so is one that
  BUILTIN_RUNS = 64,      // gives a line for a line
  BUILTIN_STRINGS = 128,  // it takes strings
  BUILTIN_TYPE = 256, // it names the variant's type if that is a half float, or else the complex type with such parts
};

// The named arguments of built-in functions. TAKES gives the flag of one that takes it.
typedef enum option {
  OPTION_AXIS,
  OPTION_KEEPDIMS,
  OPTION_DDOF,
  OPTION_SIDE,
  OPTION_MODE,
  OPTION_CONSTANT_VALUES,
  OPTION_ENDPOINT,
  OPTION_COUNT
} option;
#define TAKES(option) (512U << (option))

typedef struct specialiser specialiser;
typedef struct value value;
typedef struct builtin_call builtin_call;

struct builtin {
  const char *name;
  int least, most; // arguments
  const value *(*apply)(specialiser *s, const builtin_call *call);
  int variant;
  unsigned flags;
  // Set instead of `apply` where the arguments are not all evaluated first.
  const value *(*form)(specialiser *s, const ast *call);
};

const builtin *find_builtin(const char *name, bool internal);

#endif
