# Settings that all modules share. Each module reads its own copy, so change both.
output_folder: _bmad-output
communication_language: English
document_output_language: English
