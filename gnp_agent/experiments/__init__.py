"""Many trials: running them, comparing them, and reporting on them."""
