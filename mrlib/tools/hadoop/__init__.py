"""Hadoop's command line, and a handout's commands.  streaming/ runs the job itself."""
