"""Playing many episodes at once: compiled on our envs, step by step on any other."""
