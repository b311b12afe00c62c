"""One Postgres database, named by a URL. Only its system catalogs are read."""
