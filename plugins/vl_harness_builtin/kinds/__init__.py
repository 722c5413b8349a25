"""The built-in kinds: a package for each protocol, with its metrics, its view in the report and its skeleton."""
