pkg_check_modules(check REQUIRED IMPORTED_TARGET check)
find_program(PYTEST NAMES pytest-3 pytest HINTS /usr/bin REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(sg_test_support STATIC ${support_sources})
target_link_libraries(sg_test_support PUBLIC sg_internal PkgConfig::check)
target_compile_definitions(sg_test_support PUBLIC
  SG_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SG_EXECUTABLE="${PROJECT_BINARY_DIR}/statgrove")

# tests/ROOM/test_NAME.c is the test ROOM_NAME. It is linked with the room's other C files.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c */test_*.py)
foreach(file ${test_files})
  get_filename_component(room ${file} DIRECTORY)
  string(REGEX REPLACE "/test_(.*)\\.(c|py)$" "_\\1" name ${file})
  if(file MATCHES "\\.py$")
    add_test(NAME ${name} COMMAND ${PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    # pytest exits with 0 after a skip. This matches its last line only where nothing failed.
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION
      "\n([0-9]+ passed, )?[0-9]+ skipped(, [0-9]+ warnings?)? in [^\n]*\n$")
  else()
    if(NOT TARGET room_${room})
      file(GLOB helpers CONFIGURE_DEPENDS ${room}/*.c)
      list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
      if(helpers)
        add_library(room_${room} STATIC ${helpers})
        target_link_libraries(room_${room} PUBLIC sg_test_support)
      else()
        add_library(room_${room} ALIAS sg_test_support)
      endif()
    endif()
    add_executable(${name} ${file})
    target_link_libraries(${name} PRIVATE room_${room})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS c)
  endif()
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT
    "SG_EXECUTABLE=${PROJECT_BINARY_DIR}/statgrove;OMP_WAIT_POLICY=passive;PYTHONDONTWRITEBYTECODE=1")
endforeach()

add_subdirectory(fuzz)

add_executable(history_client e2e/history_client.c)
target_link_libraries(history_client PRIVATE sg_internal)

# Its test compiles it. This only gives clang-tidy a command for it.
add_library(dead_mount OBJECT EXCLUDE_FROM_ALL e2e/dead_mount.c)

# The simulator stands between the cores and these calls; see sim/checks.c.
target_link_options(room_sim INTERFACE LINKER:--wrap=sg_fencing_admit
  LINKER:--wrap=sg_accumulator_add,--wrap=sg_trainer_advance,--wrap=sg_shard_check,--wrap=sg_rows_load,--wrap=sg_rows_load_guided)

# See memory/failing.c.
foreach(function malloc calloc realloc reallocarray aligned_alloc strdup strndup asprintf mmap json_loadb)
  target_link_options(room_memory INTERFACE LINKER:--wrap=${function})
endforeach()
