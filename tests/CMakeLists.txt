pkg_check_modules(check REQUIRED IMPORTED_TARGET check)
find_program(PYTEST NAMES pytest-3 pytest HINTS /usr/bin REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(sg_test_support STATIC ${support_sources})
target_link_libraries(sg_test_support PUBLIC sg_internal PkgConfig::check)
target_compile_definitions(sg_test_support PUBLIC
  SG_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SG_EXECUTABLE="${PROJECT_BINARY_DIR}/statgrove")

# Besides the ordinary build, CI runs a test under each sanitizer whose list matches its name. Every C test also runs
# under asan. They get the label asan or tsan, and the target asan_tests or tsan_tests builds what they need.
set(asan_names "e2e_(faults|job_container|many_threads)" stats_cli)
set(tsan_names "e2e_(faults|job_container|many_threads|http)" "(cluster|group|launch|net)_.*"
  "stats_(large|restarts|service)" "store_(commits|history)" estimator_functions)
# These start first, so that none is left to run alone at the end.
set(long_names "e2e_(faults|many_threads|memory|released)" memory_allocation sim_schedules trainer_one_answer)
foreach(list asan_names tsan_names long_names)
  list(JOIN ${list} | ${list})
endforeach()
add_custom_target(asan_tests DEPENDS statgrove_cli statgrove grow_tree)
add_custom_target(tsan_tests DEPENDS statgrove_cli statgrove)

# sg_test(NAME COMMAND...). A test in C has a target of the same name.
function(sg_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set(labels)
  if(TARGET ${name})
    set(labels c)
  endif()
  foreach(sanitizer asan tsan)
    if(name MATCHES "^(${${sanitizer}_names})$" OR (TARGET ${name} AND sanitizer STREQUAL asan))
      list(APPEND labels ${sanitizer})
      if(TARGET ${name})
        add_dependencies(${sanitizer}_tests ${name})
      endif()
    endif()
  endforeach()
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 600 ENVIRONMENT
    "SG_EXECUTABLE=${PROJECT_BINARY_DIR}/statgrove;OMP_WAIT_POLICY=passive;PYTHONDONTWRITEBYTECODE=1")
  if(name MATCHES "^(${long_names})$")
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

# tests/ROOM/test_NAME.c is the test ROOM_NAME. It is linked with the room's other C files.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c */test_*.py)
list(FILTER test_files EXCLUDE REGEX ^platforms/) # scripts/test-platforms.sh runs those.
foreach(file ${test_files})
  get_filename_component(room ${file} DIRECTORY)
  string(REGEX REPLACE "/test_(.*)\\.(c|py)$" "_\\1" name ${file})
  if(file MATCHES "\\.py$")
    sg_test(${name} ${PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${file})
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
    sg_test(${name} ${name})
  endif()
endforeach()

add_subdirectory(fuzz)

add_executable(history_client e2e/history_client.c)
target_link_libraries(history_client PRIVATE sg_internal)
add_executable(statgrove_with_bugs e2e/planted_bugs.c ../cli/main.c ${command_objects})
target_link_libraries(statgrove_with_bugs PRIVATE sg_internal PkgConfig::http)
target_link_options(statgrove_with_bugs PRIVATE LINKER:--wrap=sg_group_standbys_have,--wrap=sg_group_is_up_to_date)

# Its test compiles it. This only gives clang-tidy a command for it.
add_library(dead_mount OBJECT EXCLUDE_FROM_ALL e2e/dead_mount.c)

# The simulator stands between the cores and these calls; see sim/checks.c.
target_link_options(room_sim INTERFACE LINKER:--wrap=sg_fencing_admit
  LINKER:--wrap=sg_accumulator_add,--wrap=sg_trainer_advance,--wrap=sg_shard_probe,--wrap=sg_rows_load,--wrap=sg_rows_load_guided)
# See sim/group.c.
foreach(function sg_group_standbys_have sg_group_is_up_to_date sg_leader_confirmed)
  target_link_options(sim_groups PRIVATE LINKER:--wrap=${function})
  target_link_options(sim_group_schedules PRIVATE LINKER:--wrap=${function})
endforeach()

# See memory/failing.c.
foreach(function malloc calloc realloc reallocarray aligned_alloc strdup strndup asprintf mmap json_loadb)
  target_link_options(room_memory INTERFACE LINKER:--wrap=${function})
endforeach()
