cmake_minimum_required(VERSION 3.13)
project(client C)

find_package(filch 999 QUIET)
if(filch_FOUND)
  message(FATAL_ERROR "filch ${filch_VERSION} answered a request for version 999")
endif()
find_package(filch 0.1 REQUIRED)

add_executable(client main.c)
target_link_libraries(client PRIVATE filch::filch)

add_executable(simulated simulated.c)
target_link_libraries(simulated PRIVATE filch::sim)
add_executable(simulated-by-long-name simulated.c)
target_link_libraries(simulated-by-long-name PRIVATE filch::filch-sim)
