pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tokdyno PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TOKDYNO_WORKERS=${WORKER_FOLDER})
endforeach()

add_executable(check_kernels check_kernels.c)
target_link_libraries(check_kernels PRIVATE tokdyno)
add_test(NAME check_kernels COMMAND check_kernels)

# Helpers of the Python tests.
add_executable(probe_machine probe_machine.c)
target_link_libraries(probe_machine PRIVATE tokdyno)
add_executable(worker_without_staging no_staging.c)
target_link_libraries(worker_without_staging PRIVATE llama_worker)
set_target_properties(worker_without_staging PROPERTIES LINKER_LANGUAGE CXX)
