name: chore
description: "Thin the fruit"
config_source: "{project-root}/_bmad/mini/config.yaml"
planning_artifacts: "{config_source}:planning_artifacts"
date: system-generated
installed_path: "{project-root}/_bmad/orchard/workflows/chore"
instructions: "{installed_path}/instructions.xml"
template: false
default_output_file: "{planning_artifacts}/thinning-{{date}}.md"
variables:
  width: 10
input_file_patterns:
  prd:
    whole: "{planning_artifacts}/*prd*.md"
    sharded: "{planning_artifacts}/*prd*/*.md"
    load_strategy: FULL_LOAD
