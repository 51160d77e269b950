add_executable(generate generate.c)
target_link_libraries(generate PRIVATE tokdyno_core llama_engine)
target_compile_definitions(generate PRIVATE "BACK_END_FOLDER=\"${LLAMA_PREFIX}/lib\"")

add_executable(decode_speed decode_speed.c)
target_link_libraries(decode_speed PRIVATE tokdyno)
