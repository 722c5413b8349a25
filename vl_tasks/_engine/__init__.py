"""Plans, runs and stores requests, on one process or several. It knows no kind."""
