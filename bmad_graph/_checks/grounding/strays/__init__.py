"""The names that no phrase ties to a table. Like variables in a program, each must exist or be defined somewhere."""
