# cmake -DSOURCE_DIR=lib/scripts -DOUTPUT_DIR=DIR -P EmbedScripts.cmake
#
# Writes each NAME.lua to DIR with its "-- include: FILE" lines replaced by parts/FILE, and
# DIR/scripts.c, which defines redlock__NAME_lua and redlock__NAME_sha1 for all of them.
cmake_minimum_required(VERSION 3.21)

function(read_expanded path result)
    file(READ "${path}" rest)
    set(expanded "")
    string(PREPEND rest "\n")
    while(rest MATCHES "\n *-- include: ([^\n]+)")
        set(line "${CMAKE_MATCH_0}")
        read_expanded("${SOURCE_DIR}/parts/${CMAKE_MATCH_1}" part)
        string(REGEX REPLACE "\n$" "" part "${part}")
        string(FIND "${rest}" "${line}" line_start)
        string(LENGTH "${line}" line_length)
        math(EXPR line_end "${line_start} + ${line_length}")
        string(SUBSTRING "${rest}" 0 ${line_start} before)
        string(SUBSTRING "${rest}" ${line_end} -1 rest)
        string(APPEND expanded "${before}\n${part}")
    endwhile()
    string(SUBSTRING "${expanded}${rest}" 1 -1 expanded)
    set(${result} "${expanded}" PARENT_SCOPE)
endfunction()

# An array of characters, because ISO C promises string literals only up to 4,095 bytes.
function(as_initializer text result)
    string(HEX "${text}" hex)
    string(REPEAT ".." 12 row)
    string(REGEX REPLACE "(${row})" "\\1\n" hex "${hex}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "'\\\\x\\1'," characters "${hex}")
    set(${result} "{\n${characters}0}" PARENT_SCOPE)
endfunction()

file(REMOVE_RECURSE "${OUTPUT_DIR}")
set(code "/* Generated from lib/scripts by cmake/EmbedScripts.cmake. */\n")
file(GLOB scripts "${SOURCE_DIR}/*.lua")
foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    read_expanded("${script}" source)
    file(WRITE "${OUTPUT_DIR}/${name}.lua" "${source}")
    string(SHA1 sha1 "${source}")
    as_initializer("${source}" initializer)
    string(APPEND code "\nconst char redlock__${name}_sha1[] = \"${sha1}\";\n"
                       "const char redlock__${name}_lua[] = ${initializer};\n")
endforeach()
file(WRITE "${OUTPUT_DIR}/scripts.c" "${code}")
