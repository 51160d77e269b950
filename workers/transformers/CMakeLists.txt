# Copying is all it takes, so building needs no Node.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.mjs *.html *.json)
foreach(file ${files})
  configure_file(${file} "${WORKER_FOLDER}/transformers/${file}" COPYONLY)
endforeach()
foreach(engine browser node)
  configure_file(start.sh "${WORKER_FOLDER}/tokdyno-worker-${engine}" COPYONLY)
endforeach()
