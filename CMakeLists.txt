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

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
  common/*.c common/*.cpp data/*.c job/*.c model/*.c boost/*.c coordinator/*.c worker/*.c client/*.c launch/*.c)
list(FILTER library_sources EXCLUDE REGEX "/(coordinator/monitor|launch/ssh)/")
add_library(sg_objects OBJECT ${library_sources} ${proto_sources})
target_include_directories(sg_objects PUBLIC . include)
target_include_directories(sg_objects SYSTEM PUBLIC ${proto_output})
target_compile_definitions(sg_objects PUBLIC SG_VERSION="${PROJECT_VERSION}")
target_link_libraries(sg_objects PUBLIC sg_dependencies)
add_dependencies(sg_objects sg_schemas)

# The loops of these folders are written for the vectorizer. Neither flag changes a result.
file(GLOB_RECURSE vectorized_sources CONFIGURE_DEPENDS boost/*.c model/*.c data/profile/precision.c)
set_source_files_properties(${vectorized_sources} PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
if(NOT SG_SANITIZE)
  set_property(SOURCE ${vectorized_sources} APPEND PROPERTY COMPILE_OPTIONS -O3)
endif()

# The shared library exports the public API alone; the executable and the tests reach inside.
add_library(statgrove SHARED)
target_link_libraries(statgrove PRIVATE sg_objects)
target_include_directories(statgrove INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(statgrove PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,text LINKER:--as-needed)
set_target_properties(statgrove PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
add_library(sg_internal STATIC)
target_link_libraries(sg_internal PUBLIC sg_objects)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c coordinator/monitor/*.c launch/ssh/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(sg_commands OBJECT ${cli_sources})
target_link_libraries(sg_commands PRIVATE sg_objects PkgConfig::http)
include(cmake/page.cmake)
add_executable(statgrove_cli cli/main.c)
target_link_libraries(statgrove_cli PRIVATE sg_commands sg_internal)
set_target_properties(statgrove_cli PROPERTIES OUTPUT_NAME statgrove)

# The commands again, for the Python package to run beside its Parquet provider.
add_library(statgrove_commands MODULE)
target_link_libraries(statgrove_commands PRIVATE sg_commands sg_objects)
target_link_options(statgrove_commands PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)

add_custom_target(sg_python DEPENDS statgrove statgrove_commands statgrove_cli)

include(cmake/predict.cmake)
include(cmake/install.cmake)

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
endif()
