"""A verdict as JSON, JUnit XML and Markdown, and the tables that the terminal shares."""
