"""Small programs, each run as its own process in the environment of the project that it drives."""
