load_from:
  - python_module:
      module_name: gb_orchestration.definitions
      location_name: gb_orchestration
