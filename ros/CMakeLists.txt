cmake_minimum_required(VERSION 3.16)
project(carlad_ros NONE)

find_package(ament_cmake_core REQUIRED)
find_program(CARGO cargo REQUIRED)

set(CARGO_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(profile dev)
  set(output debug)
else()
  set(profile release)
  set(output release)
endif()

# Without a filter, r2r binds and links every message package that is sourced. It skips those of the
# list that are not.
file(READ message_packages.txt messages)
string(STRIP "${messages}" messages)
add_custom_target(carlad-ros ALL
  COMMAND "${CMAKE_COMMAND}" -E env "IDL_PACKAGE_FILTER=${messages}"
    "${CARGO}" build --locked --package carlad-ros --package carlad --profile ${profile}
    --target-dir "${CARGO_TARGET_DIR}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  VERBATIM)

# `ros2 run` and launch files look in lib/; the daemon and users look on PATH.
foreach(destination "lib/${PROJECT_NAME}" bin)
  install(PROGRAMS "${CARGO_TARGET_DIR}/${output}/carlad" "${CARGO_TARGET_DIR}/${output}/carlad-ros"
    DESTINATION "${destination}")
endforeach()
install(PROGRAMS example/driver.py DESTINATION "lib/${PROJECT_NAME}")
install(DIRECTORY launch DESTINATION "share/${PROJECT_NAME}" FILES_MATCHING PATTERN "*.launch.py")
install(FILES example/objects.json example/drive.rviz DESTINATION "share/${PROJECT_NAME}/example")

ament_package()
