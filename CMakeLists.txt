# The Makefile drives this, and supplies LLAMA_PREFIX.
cmake_minimum_required(VERSION 3.21)
project(tokdyno C CXX)

set(LLAMA_PREFIX "" CACHE PATH "The llama.cpp to build the worker against")
set(CHARTS "" CACHE PATH "The unpacked npm package of uPlot; without it, the page has no charts")
set(ENGINE_NAME llama CACHE STRING "The worker's name for --engine")
set(WORKER_FOLDER "${CMAKE_BINARY_DIR}/workers" CACHE PATH "Where the worker goes")
option(WORKER_ONLY "Build the worker and nothing else" OFF)
option(WERROR "Treat warnings as errors" OFF)
option(SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TESTS "Build the tests" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
add_compile_definitions(_GNU_SOURCE _DARWIN_C_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wvla
  $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes> $<$<BOOL:${WERROR}>:-Werror>)
if(SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.14)

file(GLOB core_sources CONFIGURE_DEPENDS src/core/*.c src/pool/*.c src/profiler/*.c)
add_library(tokdyno_core STATIC ${core_sources})
target_include_directories(tokdyno_core PUBLIC include src)
target_link_libraries(tokdyno_core PUBLIC PkgConfig::JANSSON Threads::Threads Iconv::Iconv m)

add_library(worker_protocol STATIC workers/common/protocol.c)
target_include_directories(worker_protocol PUBLIC workers/common)
target_link_libraries(worker_protocol PUBLIC tokdyno_core)

add_subdirectory(workers/llama)
if(WORKER_ONLY)
  return()
endif()

pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.5)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.33)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.68)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(MHD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.73)

add_subdirectory(workers/http)
add_subdirectory(workers/transformers)

file(GLOB library_sources CONFIGURE_DEPENDS src/*/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(core|pool|profiler|cli|server)/[^/]*$")
if(APPLE)
  list(FILTER library_sources EXCLUDE REGEX "_linux\\.c$")
else()
  list(FILTER library_sources EXCLUDE REGEX "_macos\\.c$")
endif()
foreach(file models.json devices.csv measurements.csv calibration.json)
  get_filename_component(name ${file} NAME_WE)
  add_custom_command(OUTPUT data_${name}.c DEPENDS data/${file} cmake/embed.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/data/${file} -DNAME=TD_DATA_${name}
      -DOUTPUT=data_${name}.c -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  list(APPEND library_sources ${PROJECT_BINARY_DIR}/data_${name}.c)
endforeach()
file(GLOB web_files CONFIGURE_DEPENDS web/*)
add_custom_command(OUTPUT web.c DEPENDS ${web_files} cmake/page.cmake cmake/embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/web -DCHARTS=${CHARTS} -DOUTPUT=web.c
    -P ${PROJECT_SOURCE_DIR}/cmake/page.cmake)
list(APPEND library_sources ${PROJECT_BINARY_DIR}/web.c)
add_library(tokdyno STATIC ${library_sources})
target_link_libraries(tokdyno PUBLIC tokdyno_core PkgConfig::HWLOC PkgConfig::SQLITE PkgConfig::CURL
  PkgConfig::CRYPTO ${CMAKE_DL_LIBS})

set_source_files_properties(src/engine/locate.c PROPERTIES
  COMPILE_DEFINITIONS "BUILT_WORKERS=\"${WORKER_FOLDER}\"")

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c src/server/*.c)
add_executable(cli ${cli_sources})
target_link_libraries(cli PRIVATE tokdyno PkgConfig::MHD)
set_target_properties(cli PROPERTIES OUTPUT_NAME tokdyno)

add_subdirectory(examples)
add_executable(bench_library bench/library.c)
target_link_libraries(bench_library PRIVATE tokdyno_core)
if(NOT APPLE)
  add_executable(paced_server bench/paced_server.c)
  target_link_libraries(paced_server PRIVATE tokdyno_core)
endif()
add_executable(calibrate bench/calibrate.c)
target_link_libraries(calibrate PRIVATE tokdyno)

if(TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
