# One program for each C file. Those in unit/ may use the library's insides, and run on the CPU.
# Those in device/ run once for each device that NZ_TEST_DEVICE can name.
# Those in card/ call CUDA themselves, and are skipped without a card.
find_library(cmocka_LIBRARY cmocka REQUIRED)
find_library(lapacke_LIBRARY lapacke REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC nonzero_static nz_internal ${cmocka_LIBRARY} ${lapacke_LIBRARY})

if(NZ_SANITIZE MATCHES thread) # the counters that inject faults would order threads, and hide races
  target_compile_options(test_support PRIVATE -fno-sanitize=thread)
endif()

function(add_test_runs name folder)
  if(NOT folder STREQUAL "card")
    add_test(NAME ${name} COMMAND ${name})
  endif()
  if(folder STREQUAL "device" AND TARGET nonzero_shim)
    add_test(NAME ${name}.shim COMMAND ${name})
    set_tests_properties(${name}.shim PROPERTIES ENVIRONMENT
                         "NZ_TEST_DEVICE=shim;LD_LIBRARY_PATH=$<TARGET_FILE_DIR:nonzero_shim>")
  endif()
  if(NOT folder STREQUAL "unit" AND TARGET nonzero_cuda)
    add_test(NAME ${name}.cuda COMMAND ${name})
    set_tests_properties(${name}.cuda PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "NZ_TEST_DEVICE=cuda")
    if(folder STREQUAL "card") # these watch the whole card's memory
      set_tests_properties(${name}.cuda PROPERTIES RUN_SERIAL ON)
    endif()
  endif()
endfunction()

function(add_test_programs folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    if(folder STREQUAL "card")
      target_link_libraries(${name} PRIVATE CUDA::cudart_static)
    endif()
    add_test_runs(${name} ${folder})
  endforeach()
endfunction()

add_test_programs(unit)
add_test_programs(device)

find_library(amd_LIBRARY amd REQUIRED)
target_link_libraries(test_ordering_amd PRIVATE ${amd_LIBRARY})
if(TARGET nonzero_cuda)
  find_package(CUDAToolkit REQUIRED)
  add_test_programs(card)
endif()
if(NZ_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  add_subdirectory(fuzz)
endif()

find_package(Eigen3 3.4 CONFIG)
if(Eigen3_FOUND)
  add_subdirectory(eigen)
endif()
if(NZ_PETSC)
  add_subdirectory(petsc)
endif()
