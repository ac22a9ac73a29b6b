cmake_minimum_required(VERSION 3.22)
project(embed LANGUAGES C)
find_package(statgrove 0.1 CONFIG REQUIRED)

add_executable(train train.c)
target_link_libraries(train PRIVATE statgrove::statgrove)
add_executable(serve serve.c)
target_link_libraries(serve PRIVATE statgrove::predict)
