"""Scaling studies: a file becomes a plan, a plan runs, and runs become tables and a page."""
