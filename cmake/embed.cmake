# cmake -DINPUT=FILE -DNAME=SYMBOL -DOUTPUT=FILE.c -P embed.cmake: makes a C string of a file.
file(READ "${INPUT}" hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE "${OUTPUT}" "const unsigned char ${NAME}[] = {${bytes}0};\n")
