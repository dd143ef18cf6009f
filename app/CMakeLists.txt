# The command line is part of the library, so that a program with a model of its own has it too.
target_sources(godwit PRIVATE session.cpp commands.cpp bench.cpp bench_exchange.cpp)
target_include_directories(godwit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(godwit PRIVATE CLI11::CLI11)

add_executable(godwit_app main.cpp)
target_link_libraries(godwit_app PRIVATE godwit::godwit godwit_warnings)
set_target_properties(godwit_app PROPERTIES OUTPUT_NAME godwit
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                            INSTALL_RPATH_USE_LINK_PATH ON)
