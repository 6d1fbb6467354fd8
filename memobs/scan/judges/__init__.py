"""The judges that decide whether two entries repeat or contradict each other."""
