"""Reading people's files: encodings, YAML, frontmatter and variables."""
