find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(nanopb CONFIG REQUIRED)
# LMDB changes its file format with 1.0, whose previews are 0.9.90. Stores have that of 0.9, and we read its pages.
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  libzmq "lmdb<0.9.90" jansson libisal libxxhash libutf8proc zlib libzstd)
# It brings GnuTLS along, so only the commands link it, and never the library.
pkg_check_modules(http REQUIRED IMPORTED_TARGET libmicrohttpd)
# Only its header: the library is loaded when etcd or an object store is first used.
pkg_check_modules(curl REQUIRED libcurl)

# CMake 3.25 orders a library's -isystem flags otherwise on its first run than on later ones, which would build
# everything twice. The cache has them in one order.
foreach(found libraries http)
  set_target_properties(PkgConfig::${found} PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "$CACHE{${found}_INCLUDE_DIRS}" INTERFACE_COMPILE_OPTIONS "$CACHE{${found}_CFLAGS_OTHER}")
endforeach()

add_library(sg_dependencies INTERFACE)
target_link_libraries(sg_dependencies INTERFACE PkgConfig::libraries
  nanopb::protobuf-nanopb-static OpenMP::OpenMP_C Threads::Threads m ${CMAKE_DL_LIBS})
target_include_directories(sg_dependencies SYSTEM INTERFACE ${curl_INCLUDE_DIRS})
