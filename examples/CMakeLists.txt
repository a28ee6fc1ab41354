# Builds two hosts against an installed Kiln:
#
#     cmake -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out
cmake_minimum_required(VERSION 3.13)
project(kiln_examples C CXX)

find_package(Kiln REQUIRED)
add_executable(demo demo.c)
target_link_libraries(demo PRIVATE Kiln::kiln m)

add_custom_command(
    OUTPUT ops.h ops.c
    COMMAND Kiln::command wrap ${PROJECT_SOURCE_DIR}/softmax.py --output ops
        --signature "*fp32, *fp32, i32, i32, 1024" --config ROWS=2 --grid "cdiv(rows, ROWS)"
    DEPENDS softmax.py
    VERBATIM)
add_executable(host hosts/host.cpp ops.c)
target_include_directories(host PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(host PRIVATE Kiln::kiln)
