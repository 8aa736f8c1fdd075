load_from:
  - python_module: gbm_pipeline.definitions
