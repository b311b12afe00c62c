# To have every agent greet you by name, add: user_name: YOUR NAME
# Each module has settings of its own: to change languages or folders, edit bmm/config.yaml and bme/_designos/config.yaml.
output_folder: _bmad-output
