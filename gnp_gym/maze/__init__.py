"""Mazes: agents that see only their eight neighbours look for a goal."""
