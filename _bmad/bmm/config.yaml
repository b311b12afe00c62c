# You may add project_name (by default the name of the project's folder).
planning_artifacts: "{project-root}/{output_folder}/planning-artifacts"
implementation_artifacts: "{project-root}/{output_folder}/implementation-artifacts"
project_knowledge: "{project-root}/docs"

output_folder: _bmad-output
communication_language: English
document_output_language: English
