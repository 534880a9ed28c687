# A user's project. scripts/check-install builds it against an installed Tilewave.
cmake_minimum_required(VERSION 3.18)
project(user LANGUAGES C)

find_package(tilewave REQUIRED)
add_executable(user user.c)
target_link_libraries(user PRIVATE tilewave::tilewave)
