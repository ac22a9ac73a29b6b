set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions stay on: stopping is better than a wrong model.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")

add_compile_definitions(_GNU_SOURCE)
# A fused multiply-add rounds once, not twice, and would tie the model's bytes to the CPU.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wformat=2 -Wvla
  -Wno-missing-field-initializers
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
if(SG_WERROR)
  add_compile_options(-Werror)
endif()
if(SG_SANITIZE)
  add_compile_options(-O1 -fsanitize=${SG_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SG_SANITIZE})
  add_compile_definitions(SG_SANITIZED)
endif()
if(SG_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  add_link_options(-static-libasan -static-libubsan) # As shared libraries, the second ignores log_path.
endif()
if(SG_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(SG_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  add_compile_options(-Wno-pass-failed) # Instrumented loops cannot be vectorized.
endif()
