# The shared and the static library, which are made of the same objects.
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_path(SUITESPARSE_INCLUDE_DIR colamd.h PATH_SUFFIXES suitesparse REQUIRED)
find_library(colamd_LIBRARY colamd REQUIRED)

# What all of the library's own code is compiled with.
add_library(nz_internal INTERFACE)
target_include_directories(nz_internal INTERFACE include src)
target_include_directories(nz_internal SYSTEM INTERFACE ${SUITESPARSE_INCLUDE_DIR})
target_compile_definitions(nz_internal INTERFACE _GNU_SOURCE NZ_VERSION="${PROJECT_VERSION}")
target_compile_options(nz_internal INTERFACE "$<$<COMPILE_LANGUAGE:C>:-fno-math-errno>")
target_link_libraries(nz_internal INTERFACE OpenMP::OpenMP_C Threads::Threads m)

file(GLOB_RECURSE library_files CONFIGURE_DEPENDS include/*.h src/*.h src/*.c src/*.cu src/*.cuh)
add_custom_command(OUTPUT fingerprint.c
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
                           -P ${CMAKE_CURRENT_LIST_DIR}/fingerprint.cmake
                   DEPENDS ${library_files} ${CMAKE_CURRENT_LIST_DIR}/fingerprint.cmake
                           ${PROJECT_SOURCE_DIR}/CMakeLists.txt
                   VERBATIM)

file(GLOB core_sources CONFIGURE_DEPENDS src/core/*.c)
add_library(nz_core OBJECT ${core_sources} ${PROJECT_BINARY_DIR}/fingerprint.c)
target_link_libraries(nz_core PUBLIC nz_internal)

file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "^src/(core|cuda)/")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(FILTER sources EXCLUDE REGEX "/avx[0-9]+\\.c$")
endif()
add_library(nz_objects OBJECT ${sources})
target_link_libraries(nz_objects PUBLIC nz_internal ZLIB::ZLIB)

# In any folder, files of these three names hold kernels that are chosen among at run time.
function(compile_kernels name)
  list(FILTER sources INCLUDE REGEX "/${name}\\.c$")
  set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS ${by_hand} ${ARGN})
endfunction()
compile_kernels(baseline)
compile_kernels(avx2 -mavx2 -mfma -mf16c)
compile_kernels(avx512 -mavx512vl -mavx512dq -mavx512bw -mfma -mf16c)
if(CMAKE_C_COMPILER_ID STREQUAL GNU) # which otherwise allocates registers well in 100 loops only
  file(GLOB product_kernels src/cpu/products/*.c)
  set_property(SOURCE ${product_kernels} APPEND PROPERTY COMPILE_OPTIONS --param=ira-max-loops-num=5000)
endif()
# A row may take either of two paths through these, and both must round alike.
file(GLOB pass_kernels src/cpu/passes/*.c src/cpu/algebra/*.c src/cpu/triangular/*.c
     src/cpu/dense/entrywise.c)
set_property(SOURCE ${pass_kernels} APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

# An installed archive names what it needs without targets, so that a project in C++ or Fortran
# alone can link it.
set(dependencies OpenMP::OpenMP_C Threads::Threads ZLIB::ZLIB m ${CMAKE_DL_LIBS} ${colamd_LIBRARY})
set(installed_dependencies colamd suitesparseconfig ${OpenMP_C_LIB_NAMES} z m ${CMAKE_DL_LIBS})

add_library(nonzero SHARED)
add_library(nonzero_static STATIC)
foreach(library nonzero nonzero_static)
  add_library(nonzero::${library} ALIAS ${library})
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:nz_core> $<TARGET_OBJECTS:nz_objects>)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  foreach(dependency ${dependencies})
    target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:${dependency}>)
  endforeach()
  set_target_properties(${library} PROPERTIES OUTPUT_NAME nonzero LINKER_LANGUAGE C)
endforeach()
target_link_libraries(nonzero_static INTERFACE "$<INSTALL_INTERFACE:${installed_dependencies}>")
# A program that holds the archive looks for the CUDA module along its own run path, to which CMake
# adds the folders of its libraries.
target_link_directories(nonzero_static INTERFACE $<BUILD_INTERFACE:$<TARGET_FILE_DIR:nonzero>>)
set_target_properties(nonzero PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
export_only_nz_symbols(nonzero)
# OpenMP's idle threads would crash if a program unloaded the library, and with it their code.
target_link_options(nonzero PRIVATE LINKER:-z,nodelete)
