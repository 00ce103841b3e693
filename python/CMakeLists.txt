# The extension holds the static library, so it never meets another libnonzero.so in the process.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB binding_sources CONFIGURE_DEPENDS src/*.c)
Python_add_library(nonzero_python MODULE ${binding_sources})
target_compile_definitions(nonzero_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_link_libraries(nonzero_python PRIVATE nonzero_static)
target_link_options(nonzero_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(nonzero_python PROPERTIES OUTPUT_NAME _core SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY nonzero BUILD_RPATH ${PROJECT_BINARY_DIR}
                      INSTALL_RPATH $ORIGIN)

if(NZ_BENCH)
  add_executable(bench_calls ../bench/python/calls.c ../bench/failure.c)
  target_link_libraries(bench_calls PRIVATE nonzero)
endif()

if(NOT SKBUILD)
  # With links to the sources, this folder of the build is the package: put it on PYTHONPATH.
  file(GLOB package_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS nonzero/*)
  list(FILTER package_files EXCLUDE REGEX __pycache__)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nonzero)
  foreach(name ${package_files})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  endforeach()
  return()
endif()

# An RPATH, unlike a RUNPATH, also serves the bundled libraries' own dependencies.
target_link_options(nonzero_python PRIVATE LINKER:--disable-new-dtags)
install(TARGETS nonzero_python LIBRARY DESTINATION nonzero)

if(TARGET nonzero_cuda)
  add_dependencies(nonzero_python nonzero_cuda)
  # The second folder is where PyTorch's and CuPy's wheels put cuBLAS.
  string(REGEX MATCH "^[0-9]+" cuda_major ${CMAKE_CUDA_COMPILER_VERSION})
  set_property(TARGET nonzero_cuda PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/../nvidia/cu${cuda_major}/lib)
  install(TARGETS nonzero_cuda LIBRARY DESTINATION nonzero)
endif()

# The copies keep their sonames. PyTorch ships a libgomp.so.1 too, so whichever is loaded first
# serves both; two OpenMP runtimes would spin against each other, and one would miss a fork.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES MODULES $<TARGET_FILE:nonzero_python>
       RESOLVED_DEPENDENCIES_VAR needed
       PRE_INCLUDE_REGEXES "^lib(g?omp|colamd|suitesparseconfig)\\." PRE_EXCLUDE_REGEXES ".")
  foreach(library ${needed})
    cmake_path(GET library FILENAME soname)
    file(REAL_PATH ${library} file)
    file(INSTALL ${file} DESTINATION ${CMAKE_INSTALL_PREFIX}/nonzero RENAME ${soname})
  endforeach()
]])
