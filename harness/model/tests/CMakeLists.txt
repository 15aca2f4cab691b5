harness_test(harness_model_test model_test.c ../../tests/shell.c)
if(TARGET harness_model_test)
  target_compile_definitions(
    harness_model_test PRIVATE PLUGINS="${CMAKE_CURRENT_SOURCE_DIR}/queues"
                               SOURCE_ROOT="${PROJECT_SOURCE_DIR}" HAS_MODEL=$<TARGET_EXISTS:model_runner>)
endif()
