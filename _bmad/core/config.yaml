# The bmm module has settings of its own: to change its languages or folders, edit bmm/config.yaml.
output_folder: _bmad-output
