"""One module per command. All are imported for any command, so each imports its heavy parts late."""
