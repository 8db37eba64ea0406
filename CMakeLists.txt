# SPDX-License-Identifier: GPL-3.0-or-later
cmake_minimum_required(VERSION 3.25)
project(gr-dronewatch LANGUAGES NONE)

function(loads_gnuradio result candidate)
    execute_process(COMMAND "${candidate}" -Pc "from gnuradio import gr"
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()

# An active environment comes first, then the one that run.sh made, then the PATH.
set(environments $ENV{VIRTUAL_ENV} $ENV{CONDA_PREFIX} "${PROJECT_SOURCE_DIR}/.venv")
find_program(PYTHON_EXECUTABLE python3 HINTS ${environments} PATH_SUFFIXES bin
             VALIDATOR loads_gnuradio DOC "The Python that has GNU Radio and the dependencies")
if(NOT PYTHON_EXECUTABLE)
    message(FATAL_ERROR "Found no Python 3.11 or later that loads GNU Radio. "
                        "Run ./run.sh setup, or give -DPYTHON_EXECUTABLE.")
endif()
message(STATUS "Python: ${PYTHON_EXECUTABLE}")

execute_process(COMMAND "${PYTHON_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/cmake/inspect_python.py"
                        "${CMAKE_INSTALL_PREFIX}"
                OUTPUT_VARIABLE missing_packages OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT missing_packages site_folder)
if(missing_packages)
    list(JOIN missing_packages " " missing_packages)
    message(WARNING "${PYTHON_EXECUTABLE} lacks these packages: ${missing_packages}. "
                    "Install them with pip, or run ./run.sh setup and configure a new build folder.")
endif()
if(NOT GR_PYTHON_DIR)
    set(GR_PYTHON_DIR "${site_folder}")
endif()

# The package reaches models/ and grc/ through links, which are replaced by the files themselves.
install(DIRECTORY python/dronewatch training/dronewatch_training DESTINATION "${GR_PYTHON_DIR}"
        PATTERN __pycache__ EXCLUDE REGEX "/python/dronewatch/(models|grc)$" EXCLUDE)
install(DIRECTORY models grc DESTINATION "${GR_PYTHON_DIR}/dronewatch")
install(DIRECTORY grc/ DESTINATION share/gnuradio/grc/blocks FILES_MATCHING PATTERN "*.yml")
install(DIRECTORY examples/ DESTINATION share/gnuradio/examples/dronewatch PATTERN __pycache__ EXCLUDE)

function(install_launcher name arguments)
    configure_file(cmake/launcher.py.in "${name}" @ONLY)
    install(PROGRAMS "${PROJECT_BINARY_DIR}/${name}" DESTINATION bin)
endfunction()
install_launcher(dronewatch "[]")
install_launcher(drone_monitor.py "['monitor']")

add_custom_target(uninstall COMMAND xargs -d "\\n" -a install_manifest.txt rm -f VERBATIM)

enable_testing()
file(GLOB test_paths CONFIGURE_DEPENDS tests/*)
foreach(path IN LISTS test_paths)
    file(GLOB_RECURSE test_files "${path}/test_*.py")
    cmake_path(GET path STEM name)
    if(test_files OR name MATCHES "^test_")
        add_test(NAME "${name}" COMMAND "${PYTHON_EXECUTABLE}" -m pytest -q -p no:cacheprovider "${path}"
                 WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
        set_tests_properties("${name}" PROPERTIES
                             ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/python:${PROJECT_SOURCE_DIR}/training")
    endif()
endforeach()
