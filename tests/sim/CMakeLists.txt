option(REDLOCK_SIM_LUAJIT "Build the simulator for long runs, with LuaJIT" OFF)

add_library(sim_settings INTERFACE)
if(REDLOCK_SIM_LUAJIT)
    pkg_check_modules(LUAJIT REQUIRED luajit)
    # Calls into the static library are cheaper, and there are hundreds in a script.
    find_library(LUAJIT_ARCHIVE libluajit-5.1.a HINTS ${LUAJIT_LIBDIR} REQUIRED)
    target_include_directories(sim_settings SYSTEM INTERFACE ${LUAJIT_INCLUDE_DIRS})
    target_link_libraries(sim_settings INTERFACE ${LUAJIT_ARCHIVE} m ${CMAKE_DL_LIBS})
    set(vm vm_luajit.c)
else()
    pkg_search_module(LUA REQUIRED IMPORTED_TARGET lua5.1 lua-5.1 lua51)
    target_link_libraries(sim_settings INTERFACE PkgConfig::LUA)
    set(vm vm_lua.c)
endif()
target_include_directories(sim_settings INTERFACE ${PROJECT_SOURCE_DIR}/lib
                                                  ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sim_settings SYSTEM INTERFACE ${REDLOCK_UTHASH_INCLUDE_DIR})
target_compile_definitions(sim_settings INTERFACE REDLOCK_CHECK_INVARIANTS)
target_link_libraries(sim_settings INTERFACE test_heap)

# An archive, so that a variant's own copy of a file takes the place of the original.
add_library(sim_core STATIC ${REDLOCK_CORE_SOURCES} $<TARGET_OBJECTS:redlock_scripts>)
add_library(sim_world OBJECT checks.c client.c cohorts.c commands.c failovers.c faults.c
                             interpreter.c job.c mistakes.c network.c operator.c profiles.c
                             rosters.c routes.c run.c scenarios.c seats.c server.c store.c
                             successions.c watchers.c world.c ${vm})
add_library(sim_main OBJECT main.c)
foreach(target sim_core sim_world sim_main)
    redlock_target_defaults(${target})
    target_link_libraries(${target} PUBLIC sim_settings)
endforeach()

function(add_simulator target)
    add_executable(${target} ${ARGN})
    redlock_target_defaults(${target})
    target_link_libraries(${target} PRIVATE sim_main sim_world sim_core)
endfunction()

add_simulator(sim)
if(REDLOCK_SANITIZE)
    set(seeds 500)
else()
    set(seeds 2500)
endif()
add_test(NAME sim COMMAND sim --count ${seeds} --thorough)
add_test(NAME sim_replay COMMAND sim --from 1000000 --count 100 --twice)
set_tests_properties(sim sim_replay PROPERTIES LABELS unit)
foreach(profile watched remembered-label remembered-nonce mended-label)
    add_test(NAME sim_${profile} COMMAND sim --profile ${profile} --count 200)
    set_tests_properties(sim_${profile} PROPERTIES LABELS unit)
endforeach()
# These stories vary little with the seed, so they have no share of the seeds above.
foreach(profile hidden-majority stale-vote late-vote growing shrinking moving relay usurper)
    add_test(NAME sim_${profile} COMMAND sim --profile ${profile} --count 6)
    set_tests_properties(sim_${profile} PROPERTIES LABELS unit)
endforeach()

add_executable(sim_crowds crowds.c)
redlock_target_defaults(sim_crowds)
target_link_libraries(sim_crowds PRIVATE sim_world sim_core)
add_test(NAME sim_crowds COMMAND sim_crowds)
set_tests_properties(sim_crowds PROPERTIES LABELS unit)

# The test of the scripts' paths is a Lua program, which sim_paths reads when it runs.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/scripts/*.lua)
list(APPEND scripts ${PROJECT_SOURCE_DIR}/cmake/EmbedScripts.cmake)
file(GLOB paths_sources CONFIGURE_DEPENDS paths/*.lua paths/*.cmake)
set(expand_paths -P ${CMAKE_CURRENT_SOURCE_DIR}/paths/Expand.cmake)
add_custom_command(OUTPUT paths.lua
    COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}/lib/scripts -DOUTPUT=paths.lua
            ${expand_paths}
    DEPENDS ${scripts} ${paths_sources}
    VERBATIM)
add_custom_target(sim_paths_program DEPENDS paths.lua)
add_executable(sim_paths paths/main.c)
redlock_target_defaults(sim_paths)
target_link_libraries(sim_paths PRIVATE sim_world sim_core)
add_dependencies(sim_paths sim_paths_program)
add_test(NAME sim_paths COMMAND sim_paths paths.lua)
# It is one long script, which needs the collector that vm_luajit.c does without.
set_tests_properties(sim_paths PROPERTIES LABELS unit DISABLED ${REDLOCK_SIM_LUAJIT})

# variants.cmake is read twice: here for the targets, and by Substitute.cmake for the text.
function(variant name profile checks)
    if(profile STREQUAL "paths")
        add_test(NAME sim_catches_${name} COMMAND sim_paths variants/${name}/paths.lua)
        set_tests_properties(sim_catches_${name} PROPERTIES DISABLED ${REDLOCK_SIM_LUAJIT})
        set(paths_variants ${paths_variants} ${name} PARENT_SCOPE)
    else()
        add_test(NAME sim_catches_${name} COMMAND sim_${name} --profile ${profile} --count 20000)
        set(variants ${variants} ${name} PARENT_SCOPE)
    endif()
    set_tests_properties(sim_catches_${name} PROPERTIES LABELS slow FIXTURES_REQUIRED variants
                         PASS_REGULAR_EXPRESSION "Violated: (${checks})\\.")
    set(current ${name} PARENT_SCOPE)
endfunction()

function(change file)
    set(files_of_${current} ${files_of_${current}} ${file} PARENT_SCOPE)
endfunction()

function(build_variant name)
    set(lib ${PROJECT_SOURCE_DIR}/lib)
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/variants/${name})
    set(substitute ${CMAKE_CURRENT_SOURCE_DIR}/Substitute.cmake)
    set(sources ${files_of_${name}})
    list(REMOVE_DUPLICATES sources)
    list(FILTER sources INCLUDE REGEX "^core/")
    list(TRANSFORM sources PREPEND ${lib}/ OUTPUT_VARIABLE originals)
    list(TRANSFORM sources PREPEND ${copy}/)
    if(files_of_${name} MATCHES "scripts/")
        list(APPEND originals ${scripts})
        list(APPEND sources ${copy}/embedded/scripts.c)
        set(embed COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${copy}/scripts -DOUTPUT_DIR=${copy}/embedded
                          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedScripts.cmake)
    endif()
    add_custom_command(OUTPUT ${sources}
        COMMAND ${CMAKE_COMMAND} -DVARIANT=${name} -DLIB_DIR=${lib} -DOUTPUT_DIR=${copy}
                -P ${substitute}
        ${embed}
        DEPENDS ${originals} ${substitute} variants.cmake
        COMMENT "Making the broken variant ${name}"
        VERBATIM)
    add_simulator(sim_${name} ${sources})
    set_target_properties(sim_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ON
                          RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    # There are many variants, and each runs only briefly, so building them is what takes the time.
    target_compile_options(sim_${name} PRIVATE -w -O0 -g0)
    target_link_options(sim_${name} PRIVATE -Wl,-S)
    add_dependencies(sim_variants sim_${name})
endfunction()

function(build_paths_variant name)
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/variants/${name})
    set(substitute ${CMAKE_CURRENT_SOURCE_DIR}/Substitute.cmake)
    add_custom_command(OUTPUT ${copy}/paths.lua
        COMMAND ${CMAKE_COMMAND} -DVARIANT=${name} -DLIB_DIR=${PROJECT_SOURCE_DIR}/lib
                -DOUTPUT_DIR=${copy} -P ${substitute}
        COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${copy}/scripts -DOUTPUT=${copy}/paths.lua
                ${expand_paths}
        DEPENDS ${scripts} ${paths_sources} ${substitute} variants.cmake
        COMMENT "Making the broken variant ${name}"
        VERBATIM)
    add_custom_target(sim_${name} DEPENDS ${copy}/paths.lua)
    add_dependencies(sim_variants sim_${name})
endfunction()

if(REDLOCK_SANITIZE)
    return()
endif()
# A test builds the variants, so that a harmless rewording in lib/ breaks a test and not the build.
add_custom_target(sim_variants)
add_test(NAME sim_variants_build
         COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target sim_variants)
set_tests_properties(sim_variants_build PROPERTIES LABELS slow FIXTURES_SETUP variants)
include(variants.cmake)
foreach(name IN LISTS variants)
    build_variant(${name})
endforeach()
foreach(name IN LISTS paths_variants)
    build_paths_variant(${name})
endforeach()
