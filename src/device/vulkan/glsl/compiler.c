// Compiles GLSL to SPIR-V with glslang.
#include "device/vulkan/glsl/compiler.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <pthread.h>
#include <stdint.h>

// Older versions of glslang share tables between threads without guarding all of them.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool started;

static void link_shader(glslang_shader_t *shader, int messages, glsl_receiver *receive, void *data) {
  glslang_program_t *program = glslang_program_create();
  glslang_program_add_shader(program, shader);
  if (glslang_program_link(program, messages)) {
    glslang_program_SPIRV_generate_with_options(program, GLSLANG_STAGE_COMPUTE,
                                                &(glslang_spv_options_t){.disable_optimizer = true});
    receive(data, true, glslang_program_SPIRV_get_ptr(program),
            glslang_program_SPIRV_get_size(program) * sizeof(uint32_t));
  } else {
    receive(data, false, glslang_program_get_info_log(program), 0);
  }
  glslang_program_delete(program);
}

__attribute__((visibility("default"))) glsl_compiler hone_glsl_compile_1;

void hone_glsl_compile_1(const char *source, const char *defines, glsl_receiver *receive, void *data) {
  pthread_mutex_lock(&lock);
  if (!started) started = glslang_initialize_process();
  const glslang_input_t input = {.language = GLSLANG_SOURCE_GLSL,
                                 .stage = GLSLANG_STAGE_COMPUTE,
                                 .client = GLSLANG_CLIENT_VULKAN,
                                 .client_version = GLSLANG_TARGET_VULKAN_1_2,
                                 .target_language = GLSLANG_TARGET_SPV,
                                 .target_language_version = GLSLANG_TARGET_SPV_1_5,
                                 .code = source,
                                 .default_version = 460,
                                 .default_profile = GLSLANG_NO_PROFILE,
                                 .messages = GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT,
                                 .resource = glslang_default_resource()};
  glslang_shader_t *shader = glslang_shader_create(&input);
  glslang_shader_set_preamble(shader, defines);
  if (glslang_shader_preprocess(shader, &input) && glslang_shader_parse(shader, &input))
    link_shader(shader, input.messages, receive, data);
  else
    receive(data, false, glslang_shader_get_info_log(shader), 0);
  glslang_shader_delete(shader);
  pthread_mutex_unlock(&lock);
}
