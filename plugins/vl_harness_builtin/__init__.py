"""The built-in plugins. Nothing in this package is public: it is reached through entry points."""
