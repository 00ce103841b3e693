add_executable(heat3d heat3d.c)
target_link_libraries(heat3d PRIVATE nonzero m)
