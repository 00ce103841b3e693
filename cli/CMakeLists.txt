file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(nz ${cli_sources})
target_link_libraries(nz PRIVATE nonzero_static nz_internal)
set_target_properties(nz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
