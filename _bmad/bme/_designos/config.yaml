# This module's own settings. You may add project_name (by default the name of the project's folder).
planning_artifacts: "{project-root}/{output_folder}/planning-artifacts"
project_knowledge: "{project-root}/docs"

# How many people must say or do something, independently, before it counts as a pattern.
pattern_threshold: 3

output_folder: _bmad-output
communication_language: English
document_output_language: English
