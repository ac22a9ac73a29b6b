find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(nanopb CONFIG REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  libzmq lmdb jansson libisal libxxhash libutf8proc zlib libzstd)
# It brings GnuTLS along, so only the commands link it, and never the library.
pkg_check_modules(http REQUIRED IMPORTED_TARGET libmicrohttpd)

add_library(sg_dependencies INTERFACE)
target_link_libraries(sg_dependencies INTERFACE PkgConfig::libraries
  nanopb::protobuf-nanopb-static OpenMP::OpenMP_C Threads::Threads m)
