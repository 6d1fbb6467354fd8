"""The commands, by topic. Every module is imported for any command, so each imports its heavy parts late."""
