# Builds the demo against an installed Kiln:  cmake -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out
cmake_minimum_required(VERSION 3.13)
project(kiln_demo C)

find_package(Kiln REQUIRED)
add_executable(demo demo.c)
target_link_libraries(demo PRIVATE Kiln::kiln m)
