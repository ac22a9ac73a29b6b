# sg_folder(PATH USED...) makes the target sg_PATH, with _ for /, from the files under PATH/ and from PATH.c and
# PATH.h, except those that an earlier call took. It adds the target's objects to the list folder_objects.
#
# The top of the tree is on no include path. Each target instead exports a tree of links to its own headers, so it
# can include only from itself, from the USED folders and from those that they use.
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/folders)

function(sg_folder path)
  string(REPLACE / _ target sg_${path})
  list(TRANSFORM ARGN REPLACE / _ OUTPUT_VARIABLE used)
  list(TRANSFORM used PREPEND sg_)
  foreach(other ${used})
    if(NOT TARGET ${other})
      message(FATAL_ERROR "${path} may use only the folders above its row, and ${other} is not among them")
    endif()
  endforeach()

  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${path}/*.[ch] ${path}/*.cpp ${path}/*.def)
  file(GLOB own_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${path}.[ch])
  list(APPEND files ${own_files})
  list(REMOVE_ITEM files ${taken_files} "")
  set(taken_files ${taken_files} ${files} PARENT_SCOPE)

  set(links ${PROJECT_BINARY_DIR}/folders/${target})
  foreach(file ${files})
    if(file MATCHES "^(.*)/[^/]*\\.(h|def)$")
      file(MAKE_DIRECTORY ${links}/${CMAKE_MATCH_1})
      file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${file} ${links}/${file} SYMBOLIC)
    endif()
  endforeach()

  list(FILTER files EXCLUDE REGEX "\\.(h|def)$")
  if(files)
    set(scope PUBLIC)
    add_library(${target} OBJECT ${files})
    set(folder_objects ${folder_objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
  else()
    set(scope INTERFACE)
    add_library(${target} INTERFACE)
  endif()
  target_include_directories(${target} ${scope} ${links})
  target_link_libraries(${target} ${scope} ${used} sg_dependencies)
endfunction()
