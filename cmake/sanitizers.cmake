# TIDEMILL_SANITIZE=fuzz builds for libFuzzer, under ASan and UBSan. TIDEMILL_SANITIZE=thread builds under TSan.

set(TIDEMILL_SANITIZE "" CACHE STRING "fuzz, thread or nothing")
if(TIDEMILL_SANITIZE STREQUAL fuzz)
  set(sanitizers -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -fno-sanitize=vptr)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(TIDEMILL_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
  # TBB's library is not instrumented, so the one file that shares memory with it must not be either.
  set_source_files_properties(src/support/arena.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON
                              COMPILE_OPTIONS "-fno-sanitize=thread;-DTIDEMILL_UNDER_TSAN")
elseif(TIDEMILL_SANITIZE)
  message(FATAL_ERROR "TIDEMILL_SANITIZE is fuzz, thread or nothing, not ${TIDEMILL_SANITIZE}")
endif()
if(TIDEMILL_SANITIZE)
  add_compile_options(${sanitizers} -O1 -gline-tables-only)
  add_link_options(${sanitizers})
endif()
