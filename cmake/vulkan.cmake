# The vulkan device, where Vulkan's headers and glslang are found; and libhone_glsl.so, which holds glslang for it.
option(HONE_VULKAN "Build the vulkan device if Vulkan's headers and glslang are found" ON)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h)
find_path(GLSLANG_INCLUDE_DIR glslang/Public/resource_limits_c.h)

# Versions of glslang spread the same code over different libraries, and Debian 12's package for CMake does not load.
set(glslang_libraries "")
foreach(name glslang MachineIndependent GenericCodeGen OSDependent OGLCompiler SPIRV glslang-default-resource-limits
             SPIRV-Tools-opt SPIRV-Tools)
  find_library(GLSLANG_${name}_LIBRARY ${name})
  if(GLSLANG_${name}_LIBRARY)
    list(APPEND glslang_libraries ${GLSLANG_${name}_LIBRARY})
  endif()
endforeach()

if(NOT (HONE_VULKAN AND VULKAN_INCLUDE_DIR AND GLSLANG_INCLUDE_DIR AND GLSLANG_glslang_LIBRARY))
  message(STATUS "Leaving out the vulkan device, which needs Vulkan's headers and glslang (libvulkan-dev, glslang-dev)")
  return()
endif()

file(GLOB vulkan_sources CONFIGURE_DEPENDS src/device/vulkan/*.c)
target_sources(hone_objects PRIVATE ${vulkan_sources})
target_include_directories(hone_objects SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
set_property(SOURCE src/device/device.c APPEND PROPERTY COMPILE_DEFINITIONS HONE_HAVE_VULKAN)

add_library(hone_glsl MODULE src/device/vulkan/glsl/compiler.c)
target_include_directories(hone_glsl PRIVATE src)
target_include_directories(hone_glsl SYSTEM PRIVATE ${GLSLANG_INCLUDE_DIR})
if(APPLE)
  target_link_libraries(hone_glsl PRIVATE ${glslang_libraries} c++)
else()
  # By its run-time name, so that no C++ compiler need be installed.
  target_link_libraries(hone_glsl PRIVATE -Wl,--start-group ${glslang_libraries} -Wl,--end-group -l:libstdc++.so.6 m)
  target_link_options(hone_glsl PRIVATE LINKER:--exclude-libs,ALL LINKER:--strip-all)
endif()
target_link_libraries(hone_glsl PRIVATE Threads::Threads)
foreach(library hone_core hone_shared hone_static)
  add_dependencies(${library} hone_glsl)
endforeach()
