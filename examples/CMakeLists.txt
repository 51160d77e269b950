add_executable(generate generate.c)
target_link_libraries(generate PRIVATE tokdyno_core llama_engine)

add_executable(decode_speed decode_speed.c)
target_link_libraries(decode_speed PRIVATE tokdyno)
