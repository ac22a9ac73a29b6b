cmake_minimum_required(VERSION 3.22)
project(statgrove VERSION 0.1.0 LANGUAGES C CXX)

option(SG_WERROR "Treat warnings as errors" OFF)
option(SG_TESTS "Build the tests" ON)
option(SG_FUZZ "Build the fuzz targets with libFuzzer (needs clang)" OFF)
set(SG_SANITIZE "" CACHE STRING "Value for -fsanitize, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/flags.cmake)
include(cmake/dependencies.cmake)
include(cmake/proto.cmake)

target_include_directories(sg_dependencies INTERFACE include)
target_include_directories(sg_dependencies SYSTEM INTERFACE ${proto_output})
target_compile_definitions(sg_dependencies INTERFACE SG_VERSION="${PROJECT_VERSION}")
add_dependencies(sg_dependencies sg_schemas)
add_library(sg_proto OBJECT ${proto_sources})
target_link_libraries(sg_proto PRIVATE sg_dependencies)

set(taken_files cli/main.c) # It belongs to the executable alone.
include(cmake/folders.cmake)
target_link_libraries(sg_coordinator_monitor PRIVATE PkgConfig::http)
include(cmake/page.cmake)
# Only the commands have the monitor and the ssh launcher, so the library does not need libmicrohttpd.
set(command_objects
  $<TARGET_OBJECTS:sg_cli> $<TARGET_OBJECTS:sg_coordinator_monitor> $<TARGET_OBJECTS:sg_launch_ssh>)
set(library_objects ${folder_objects} $<TARGET_OBJECTS:sg_proto>)
list(REMOVE_ITEM library_objects ${command_objects})

# The loops of these folders are written for the vectorizer. Neither flag changes a result.
file(GLOB_RECURSE vectorized_sources CONFIGURE_DEPENDS boost/*.c model/*.c data/schema/float32_rounding.c)
set_source_files_properties(${vectorized_sources} PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
if(NOT SG_SANITIZE)
  set_property(SOURCE ${vectorized_sources} APPEND PROPERTY COMPILE_OPTIONS -O3)
endif()

# The shared library exports the public API alone; the executable and the tests reach inside.
add_library(statgrove SHARED ${library_objects})
target_link_libraries(statgrove PRIVATE sg_dependencies)
target_include_directories(statgrove INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(statgrove PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,text LINKER:--as-needed)
set_target_properties(statgrove PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
add_library(sg_internal STATIC ${library_objects})
target_include_directories(sg_internal PUBLIC .)
target_link_libraries(sg_internal PUBLIC sg_dependencies)

add_executable(statgrove_cli cli/main.c ${command_objects})
target_link_libraries(statgrove_cli PRIVATE sg_internal PkgConfig::http)
set_target_properties(statgrove_cli PROPERTIES OUTPUT_NAME statgrove)

# The commands again, for the Python package to run beside its Parquet provider.
add_library(statgrove_commands MODULE ${command_objects} ${library_objects})
target_link_libraries(statgrove_commands PRIVATE sg_dependencies PkgConfig::http)
target_link_options(statgrove_commands PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)

add_custom_target(sg_python DEPENDS statgrove statgrove_commands statgrove_cli)

include(cmake/predict.cmake)
include(cmake/install.cmake)
include(cmake/projection.cmake)

# bench/NAME.c is the program bench_NAME.
file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.c)
foreach(source ${bench_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE sg_internal)
endforeach()

if(SG_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(grow_tree examples/grow_tree.c)
  target_link_libraries(grow_tree PRIVATE statgrove Threads::Threads)
  add_library(embed_examples OBJECT examples/embed/serve.c examples/embed/train.c)
  target_link_libraries(embed_examples PRIVATE statgrove)
  add_executable(bench_stats bench/stats/load.c)
  target_link_libraries(bench_stats PRIVATE sg_internal)
  add_executable(bench_stats_stalls bench/stats/stalls.c)
  target_link_libraries(bench_stats_stalls PRIVATE sg_internal)
endif()
