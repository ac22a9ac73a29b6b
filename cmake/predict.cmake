# libstatgrove_predict: the calls of these headers, and only the objects that they need.
foreach(header data explain inspect model parquet predict status tensor warning)
  set(path ${PROJECT_SOURCE_DIR}/include/statgrove/${header}.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(REGEX MATCHALL "\nSG_API[^(;]*\\(" declarations "${text}")
  list(TRANSFORM declarations REPLACE "^.*[ *](sg_[a-z0-9_]+)\\($" "LINKER:--undefined=\\1")
  list(APPEND predict_roots ${declarations})
endforeach()

add_library(statgrove_predict SHARED common/base/error.c)
target_link_libraries(statgrove_predict PRIVATE sg_internal)
target_link_options(statgrove_predict PRIVATE ${predict_roots} LINKER:--as-needed LINKER:-z,text)
set_target_properties(statgrove_predict PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME predict)
