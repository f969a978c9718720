"""Calls a function in a child process, for libraries that may crash, hang or fill the memory on a bad file."""
