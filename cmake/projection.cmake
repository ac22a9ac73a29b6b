# The library again, with bench/projection/probe.c in front of its parallel loops and locks.
add_library(bench_projection MODULE bench/projection/probe.c ${library_objects})
target_include_directories(bench_projection PRIVATE .)
target_link_libraries(bench_projection PRIVATE sg_dependencies)
foreach(function sg_parallel_for sg_parallel_ranges sg_team_run sg_engine_run
    pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock)
  target_link_options(bench_projection PRIVATE LINKER:--wrap=${function})
endforeach()
