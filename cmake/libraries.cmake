# find_system_library(NAME MODULE LIBRARY) makes the target PkgConfig::NAME, from pkg-config's MODULE,
# or in the archive of `make dist` from its own copy of libLIBRARY.
set(BUNDLED_LIBRARIES "${PROJECT_SOURCE_DIR}/vendor/libraries")

function(find_system_library name module library)
  if(NOT EXISTS "${BUNDLED_LIBRARIES}")
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${module})
    return()
  endif()
  add_library(PkgConfig::${name} SHARED IMPORTED)
  set_target_properties(PkgConfig::${name} PROPERTIES
    IMPORTED_LOCATION "${BUNDLED_LIBRARIES}/lib/lib${library}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${BUNDLED_LIBRARIES}/include")
endfunction()
