"""Tables that are read a piece at a time: large files, several files and folders."""
