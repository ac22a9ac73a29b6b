# Generates C for every schema in proto/. Sets proto_sources and proto_output.
find_program(PROTOC protoc HINTS /usr/bin REQUIRED)
find_program(NANOPB_PLUGIN protoc-gen-nanopb HINTS /usr/bin REQUIRED)
set(proto_input ${PROJECT_SOURCE_DIR}/proto)
set(proto_output ${PROJECT_BINARY_DIR}/proto)
file(MAKE_DIRECTORY ${proto_output})
file(GLOB schemas CONFIGURE_DEPENDS ${proto_input}/*.proto)
file(GLOB schema_options CONFIGURE_DEPENDS ${proto_input}/*.options)
foreach(schema ${schemas})
  get_filename_component(name ${schema} NAME_WE)
  # Without --nanopb_opt=-I the generator silently ignores the .options file.
  add_custom_command(OUTPUT ${proto_output}/${name}.pb.c ${proto_output}/${name}.pb.h
    DEPENDS ${schemas} ${schema_options}
    COMMAND ${PROTOC} --plugin=protoc-gen-nanopb=${NANOPB_PLUGIN} -I${proto_input}
      --nanopb_opt=-I${proto_input} --nanopb_out=${proto_output} ${schema} VERBATIM)
  list(APPEND proto_sources ${proto_output}/${name}.pb.c)
endforeach()
add_custom_target(sg_schemas DEPENDS ${proto_sources})
