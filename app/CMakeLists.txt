add_executable(godwit_app main.cpp commands.cpp bench.cpp bench_exchange.cpp)
target_link_libraries(godwit_app PRIVATE godwit::godwit CLI11::CLI11 godwit_warnings)
set_target_properties(godwit_app PROPERTIES OUTPUT_NAME godwit
                                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
